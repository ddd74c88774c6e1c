import { invalidParams, wireIssues } from '../protocol/check.js';
import { abortError, type OutgoingRequest } from '../protocol/connection.js';
import { toError } from '../protocol/errors.js';
import { schemasOf } from '../protocol/protocol.js';
import { SdkError, SdkErrorCode } from '../protocol/sdk-errors.js';
import type { LoggingLevel, Result, SubscriptionFilter } from '../protocol/types.js';
import { LISTS } from './changes.js';
import { settlesWithin } from './lifetime.js';
import { ListenStream, type McpSubscription, Subscription } from './listen-stream.js';
import type { ClientRequestOptions } from './options.js';
import type { Session } from './session.js';

/** The legacy requests that have another form on a modern server. */
const TRANSLATED = /* @__PURE__ */ new Set([
  'ping',
  'logging/setLevel',
  'resources/subscribe',
  'resources/unsubscribe',
]);

const OPENING_MS = 2000;

/** What the client has asked to hear of, in either era. It is kept so that it can be asked for again. */
export class Subscriptions {
  logLevel: LoggingLevel | undefined;
  /** The stream of list changes that the application gets without calling `listen`. */
  automatic: ListenStream | undefined;
  /** Set while that stream opens. Requests wait for it, so that a change that they cause is heard. */
  opening: Promise<void> | undefined;

  readonly #session: Session;
  readonly #open = new Set<Subscription>();
  /** By `subscribeResource`. On a modern server each has a stream. */
  readonly #uris = new Map<string, Promise<ListenStream> | undefined>();
  #automaticFilter = '{}';
  #listensByHand = false;

  constructor(session: Session) {
    this.#session = session;
  }

  /** Serves a request that the eras spell differently, or gives undefined for any other. */
  intercept(request: OutgoingRequest, options: ClientRequestOptions): Promise<Result> | undefined {
    return TRANSLATED.has(request.method) ? this.#translate(request, options) : undefined;
  }

  async listen(filter: SubscriptionFilter, options: ClientRequestOptions): Promise<McpSubscription> {
    const { signal } = options;
    await this.#session.ready;
    if (signal?.aborted) throw abortError(signal);
    const subscription = this.#isModern
      ? await this.#openStream(filter, options, false)
      : await this.#listenToLegacy(filter, options);
    const onabort = (): void => void subscription.close();
    signal?.addEventListener('abort', onabort);
    void subscription.closed.then(() => signal?.removeEventListener('abort', onabort));
    this.#listensByHand = true;
    this.followLists({});
    return subscription;
  }

  /** A legacy server announces list changes unasked. A modern one is asked for those that the application handles. */
  followLists({ timeout, headers }: ClientRequestOptions): void {
    const { link, peer } = this.#session;
    const { client } = link;
    const isHandled = (method: string): boolean =>
      !this.#listensByHand && (client.handlesNotification(method) || client.fallbackNotificationHandler !== undefined);
    const wanted = LISTS.filter(
      ({ name, notification }) => client.options.listChanged?.[name] || isHandled(notification),
    );
    const offered = wanted.filter(({ name }) => this.#isModern && peer?.capabilities?.[name]?.listChanged);
    const filter = Object.fromEntries(offered.map(({ flag }) => [flag, true]));
    if (link.closed || JSON.stringify(filter) === this.#automaticFilter) return;

    this.#automaticFilter = JSON.stringify(filter);
    void this.automatic?.close();
    const stream = offered.length > 0 ? new ListenStream(this.#session, filter, { timeout, headers }, true) : undefined;
    this.automatic = stream;
    this.opening = undefined;
    if (!stream) return;
    const opened = this.#track(stream).open();
    opened.catch((cause) => {
      if (this.automatic !== stream) return;
      this.automatic = undefined;
      client.report(new Error(`List changes will not be heard: ${toError(cause).message}`, { cause }));
    });
    this.opening = settlesWithin(opened, OPENING_MS).then(() => {
      if (this.automatic === stream || !this.automatic) this.opening = undefined;
    });
  }

  /** Tells a new legacy session what the old one knew. It runs while other requests are held back. */
  async restore(): Promise<void> {
    if (this.#isModern) return;
    const { link, revision } = this.#session;
    const requests: OutgoingRequest[] = [...this.#watchedUris()].map((uri) => subscribeRequest(uri));
    if (this.logLevel) requests.unshift({ method: 'logging/setLevel', params: { level: this.logLevel } });
    for (const request of requests) {
      await link.open(request, {}, revision).catch((cause) => {
        if (link.closed) throw cause;
        const what = `${request.method} ${JSON.stringify(request.params)}`;
        link.client.report(new Error(`The new session refused ${what}: ${toError(cause).message}`, { cause }));
      });
    }
  }

  close(): void {
    for (const subscription of this.#open) subscription.end('remote');
    this.automatic = undefined;
  }

  get #isModern(): boolean {
    return this.#session.revision.era === 'modern';
  }

  async #translate(request: OutgoingRequest, options: ClientRequestOptions): Promise<Result> {
    const { method, params } = request;
    const schema = schemasOf(method)?.request;
    const issues = schema && wireIssues(schema, request);
    if (issues) throw invalidParams(method)(issues);
    if (!this.#session.peer) await this.#session.ready;
    const uri = String(params?.uri);
    if (method === 'resources/unsubscribe') return this.#unsubscribe(uri, request, options);

    let result: Result = {};
    if (!this.#isModern) result = await this.#session.call(request, options);
    else if (method === 'ping') await this.#session.call({ method: 'server/discover' }, options);
    else if (method === 'resources/subscribe') await this.#streamFor(uri, options);

    if (method === 'logging/setLevel') this.logLevel = params?.level as LoggingLevel;
    if (method === 'resources/subscribe' && !this.#isModern) this.#uris.set(uri, undefined);
    return result;
  }

  async #unsubscribe(uri: string, request: OutgoingRequest, options: ClientRequestOptions): Promise<Result> {
    const opening = this.#uris.get(uri);
    this.#uris.delete(uri);
    const stream = await opening?.catch(() => undefined);
    await stream?.close();
    return this.#isModern || this.#watchedUris().has(uri) ? {} : this.#session.call(request, options);
  }

  #streamFor(uri: string, options: ClientRequestOptions): Promise<ListenStream> {
    const known = this.#uris.get(uri);
    if (known) return known;
    const opening = this.#openStream({ resourceSubscriptions: [uri] }, options, true).then((stream) => {
      if (stream.honoredFilter.resourceSubscriptions?.length) return stream;
      void stream.close();
      throw new SdkError(SdkErrorCode.CapabilityNotSupported, `The server does not report updates of ${uri}`);
    });
    const forget = (): unknown => this.#uris.get(uri) === opening && this.#uris.delete(uri);
    opening.then(({ closed }) => closed).then(forget, forget);
    this.#uris.set(uri, opening);
    return opening;
  }

  async #openStream(
    filter: SubscriptionFilter,
    options: ClientRequestOptions,
    standing: boolean,
  ): Promise<ListenStream> {
    const stream = this.#track(new ListenStream(this.#session, filter, options, standing));
    await stream.open();
    return stream;
  }

  async #listenToLegacy(filter: SubscriptionFilter, options: ClientRequestOptions): Promise<Subscription> {
    const capabilities = this.#session.peer?.capabilities;
    const subscription = this.#track(new Subscription());
    const { honoredFilter } = subscription;
    for (const { name, flag } of LISTS)
      if (filter[flag] && capabilities?.[name]?.listChanged) honoredFilter[flag] = true;
    if (!capabilities?.resources?.subscribe || !filter.resourceSubscriptions?.length) return subscription;

    const uris: string[] = [];
    honoredFilter.resourceSubscriptions = uris;
    subscription.close = async () => {
      subscription.end('local');
      this.#open.delete(subscription);
      const watched = this.#watchedUris();
      const unwatched = this.#session.link.closed ? [] : uris.splice(0).filter((uri) => !watched.has(uri));
      await Promise.allSettled(unwatched.map((uri) => this.#session.call(subscribeRequest(uri, 'unsubscribe'), {})));
    };
    try {
      for (const uri of filter.resourceSubscriptions) {
        await this.#session.call(subscribeRequest(uri), options);
        uris.push(uri);
      }
    } catch (error) {
      void subscription.close();
      throw error;
    }
    return subscription;
  }

  #track<Kind extends Subscription>(subscription: Kind): Kind {
    this.#open.add(subscription);
    void subscription.closed.then(() => this.#open.delete(subscription));
    return subscription;
  }

  #watchedUris(): Set<string> {
    const listened = [...this.#open].flatMap(({ honoredFilter }) => honoredFilter.resourceSubscriptions ?? []);
    return new Set([...this.#uris.keys(), ...listened]);
  }
}

function subscribeRequest(uri: string, verb: 'subscribe' | 'unsubscribe' = 'subscribe'): OutgoingRequest {
  return { method: `resources/${verb}`, params: { uri } };
}
