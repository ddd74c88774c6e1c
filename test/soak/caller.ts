// One client, and the mix of calls that it makes. Every call carries a tag of its own, which must come back.
import { Client, type RequestOptions } from 'mcpwire/client';

export type Kind = 'echo' | 'later' | 'fail' | 'progress' | 'read' | 'upload' | 'ask' | 'cancel' | 'abandon';

const SHARES: Record<Kind, number> = {
  echo: 470,
  later: 300,
  read: 100,
  fail: 50,
  progress: 50,
  ask: 20,
  cancel: 4,
  abandon: 5,
  upload: 1,
};
export const MIX = Object.entries(SHARES).flatMap(([kind, share]) => new Array<Kind>(share).fill(kind as Kind));

/** A call with no outcome by then has lost its reply. */
const LOST_AFTER_MS = 30_000;
const PADDING = 'x'.repeat(200_000);

export class Caller {
  readonly #url: string;
  readonly #era: 'legacy' | 'modern';
  /** What to do, in place of answering, about the question with this tag. */
  readonly #unanswered = new Map<string, () => void>();
  #client: Promise<Client> | undefined;

  constructor(url: string, era: 'legacy' | 'modern') {
    this.#url = url;
    this.#era = era;
  }

  /** Gives every tag that came back. */
  async call(kind: Kind, tag: string): Promise<unknown[]> {
    this.#client ??= this.#connect();
    const client = await this.#client;
    const options: RequestOptions = { timeout: LOST_AFTER_MS };
    if (kind === 'read') {
      const { contents } = await client.readResource({ uri: `note://n/${tag}` }, options);
      return [Object(contents[0]).text];
    }
    if (kind === 'cancel' || kind === 'abandon') return this.#leaveUnanswered(client, kind, tag);

    const heard: unknown[] = [];
    if (kind === 'progress') options.onprogress = ({ message }) => heard.push(message);
    const isUpload = kind === 'upload';
    const params = { name: isUpload ? 'later' : kind, arguments: isUpload ? { tag, padding: PADDING } : { tag } };
    const { content, isError } = await client.callTool(params, options);
    const { text } = Object(content[0]);
    if (isError && kind !== 'fail') throw new Error(text);
    return kind === 'progress' ? [heard[0], text] : [text];
  }

  async close(): Promise<void> {
    await (await this.#client?.catch(() => undefined))?.close();
  }

  /** It resolves when the question has come. An abandoned one is left for the server to give up. */
  #leaveUnanswered(client: Client, kind: Kind, tag: string): Promise<unknown[]> {
    const cancel = new AbortController();
    const options = { timeout: LOST_AFTER_MS, signal: cancel.signal, allowInputRequired: kind === 'abandon' };
    return new Promise<unknown[]>((resolve, reject) => {
      this.#unanswered.set(tag, () => {
        resolve([tag]);
        if (kind === 'cancel') cancel.abort();
      });
      client.callTool({ name: 'ask', arguments: { tag } }, options).then(({ inputRequests, content }) => {
        if (!inputRequests) reject(new Error(Object(content[0]).text));
        else resolve(Object.values(inputRequests).map(({ params }) => params.message));
      }, reject);
    }).finally(() => this.#unanswered.delete(tag));
  }

  async #connect(): Promise<Client> {
    const mode = this.#era === 'legacy' ? 'legacy' : { pin: '2026-07-28' };
    const client = new Client({ name: 'soak', version: '1.0.0' }, { versionNegotiation: { mode } });
    let isCurrent = true;
    const forget = (): void => {
      if (isCurrent) this.#client = undefined;
      isCurrent = false;
    };
    client.onerror = () => undefined;
    client.onclose = forget;
    client.setRequestHandler('elicitation/create', ({ params: { message: tag } }) => {
      const leave = this.#unanswered.get(tag);
      leave?.();
      return leave ? new Promise<never>(() => undefined) : { action: 'accept', content: { tag } };
    });
    await client.connect(this.#url).catch((error) => {
      forget();
      throw error;
    });
    return client;
  }
}
