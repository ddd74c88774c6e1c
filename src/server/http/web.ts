import type { AuthInfo } from '../../protocol/auth-info.js';
import { concatBytes, fromUtf8, utf8 } from '../../protocol/bytes.js';
import { LIMITS } from '../../protocol/limits.js';
import type { MaybePromise } from '../../protocol/maybe-promise.js';
import { type Vouched, vouchedFor } from './guard.js';
import {
  type HeaderMap,
  HTTP_HANDLER,
  type HttpHandler,
  type HttpRequest,
  type HttpResponse,
  ON_LOOPBACK,
} from './shape.js';

export interface McpHandlerRequestOptions {
  authInfo?: AuthInfo;
  parsedBody?: unknown;
}

export type FetchHandler = (request: Request, options?: McpHandlerRequestOptions) => Promise<Response>;

export function toFetchHandler(handle: HttpHandler): FetchHandler {
  const fetch: FetchHandler = (request, options) =>
    new Promise((resolve, reject) => {
      handle(new WebRequest(request, options), new WebResponse(request, resolve)).catch(reject);
    });
  return Object.assign(fetch, { [HTTP_HANDLER]: handle });
}

export class WebRequest implements HttpRequest {
  readonly authInfo: AuthInfo | undefined;
  readonly parsedBody: unknown;
  readonly #request: Request;

  constructor(request: Request, options?: McpHandlerRequestOptions) {
    this.#request = request;
    this.authInfo = options?.authInfo;
    this.parsedBody = options?.parsedBody;
  }

  get method(): string {
    return this.#request.method;
  }

  get url(): string {
    const { pathname, search } = new URL(this.#request.url);
    return pathname + search;
  }

  get onLoopback(): boolean {
    return ON_LOOPBACK in this.#request;
  }

  get vouched(): Vouched | undefined {
    return vouchedFor(this.#request);
  }

  header(name: string): string | undefined {
    return this.#request.headers.get(name) ?? (name === 'host' ? new URL(this.#request.url).host : undefined);
  }

  async readText(maxBytes: number): Promise<string | undefined> {
    const reader = this.#request.body?.getReader();
    const chunks: Uint8Array[] = [];
    let size = 0;
    for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
      size += read.value.length;
      if (size > maxBytes) return void reader?.cancel().catch(() => undefined);
      chunks.push(read.value);
    }
    return fromUtf8(concatBytes(chunks));
  }

  webRequest(): Request {
    return this.#request;
  }
}

/** A writer is asked to wait beyond this. */
const HIGH_WATER_BYTES = 64 * 1024;

class WebResponse implements HttpResponse {
  commonHeaders: HeaderMap | undefined;
  readonly #request: Request;
  readonly #resolve: (response: Response) => void;
  #stream: ReadableStreamDefaultController<Uint8Array> | undefined;
  #ondisconnect: (() => void) | undefined;
  #gone = false;
  #caughtUp: Promise<void> | undefined;
  #onCaughtUp: (() => void) | undefined;

  constructor(request: Request, resolve: (response: Response) => void) {
    this.#request = request;
    this.#resolve = resolve;
  }

  send(status: number, headers: HeaderMap, body?: string | ReadableStream): void {
    this.#resolve(new Response(body, { status, headers: { ...this.commonHeaders, ...headers } }));
  }

  open(headers: HeaderMap): void {
    const source: UnderlyingDefaultSource<Uint8Array> = {
      start: (controller) => {
        this.#stream = controller;
      },
      pull: () => this.#release(),
      cancel: () => {
        this.#stream = undefined;
        this.#disconnect();
      },
    };
    this.send(
      200,
      headers,
      new ReadableStream(source, { highWaterMark: HIGH_WATER_BYTES, size: (chunk) => chunk.length }),
    );
  }

  write(text: string): MaybePromise<void> {
    if ((this.#stream?.desiredSize ?? 0) < -LIMITS.unreadBytes) {
      this.#stream?.error(new Error('The client does not read its stream'));
      this.#stream = undefined;
      this.#disconnect();
    }
    this.#stream?.enqueue(utf8(text));
    if ((this.#stream?.desiredSize ?? 1) > 0) return undefined;
    this.#caughtUp ??= new Promise((resolve) => {
      this.#onCaughtUp = resolve;
    });
    return this.#caughtUp;
  }

  end(text?: string): void {
    if (text) this.#stream?.enqueue(utf8(text));
    this.#stream?.close();
    this.#stream = undefined;
    this.#release();
  }

  onDisconnect(callback: () => void): void {
    const { signal } = this.#request;
    this.#ondisconnect = callback;
    if (this.#gone || signal.aborted) callback();
    else signal.addEventListener('abort', () => this.#disconnect());
  }

  #disconnect(): void {
    this.#gone = true;
    this.#release();
    this.#ondisconnect?.();
  }

  #release(): void {
    this.#onCaughtUp?.();
    this.#caughtUp = this.#onCaughtUp = undefined;
  }
}
