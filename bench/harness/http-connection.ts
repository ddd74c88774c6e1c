import { connect, type Socket } from 'node:net';

export interface HttpReply {
  status: number;
  head: string;
  body: string;
}

const CRLF = '\r\n';
const LAST_CHUNK = `0${CRLF}${CRLF}`;

/**
 * One keep-alive connection with one request at a time. `node:http` would cost more than the servers being measured,
 * on the cores that they share. It reads bytes as Latin-1, so that a length in bytes is a length in characters.
 */
export class HttpConnection {
  readonly #url: URL;
  #socket?: Socket;
  #waiting?: { resolve(reply: HttpReply): void; reject(error: Error): void };
  #head = '';
  #body = '';
  #length = Number.NaN;
  #tail = '';

  constructor(url: URL) {
    this.#url = url;
  }

  /** `headers` is whole lines, each with its CRLF. */
  post(headers: string, body: string): Promise<HttpReply> {
    const { pathname, host } = this.#url;
    this.#socket ??= this.#open();
    this.#socket.write(
      `POST ${pathname} HTTP/1.1${CRLF}host: ${host}${CRLF}${headers}content-length: ${body.length}${CRLF}${CRLF}${body}`,
      'latin1',
    );
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
    });
  }

  /** The next `post` opens a new socket. */
  close(): void {
    this.#socket?.removeAllListeners('close').destroy();
    this.#socket = undefined;
  }

  #open(): Socket {
    return connect({ host: this.#url.hostname, port: Number(this.#url.port), noDelay: true })
      .on('data', (chunk) => this.#read(chunk.toString('latin1')))
      .on('error', (error) => this.#waiting?.reject(error))
      .on('close', () => this.#waiting?.reject(new Error('the server closed the connection')));
  }

  #read(text: string): void {
    this.#body += text;
    this.#tail = (this.#tail + text.slice(-LAST_CHUNK.length)).slice(-LAST_CHUNK.length);
    if (!this.#head) {
      const end = this.#body.indexOf(CRLF + CRLF);
      if (end < 0) return;
      this.#head = this.#body.slice(0, end);
      this.#body = this.#body.slice(end + 2 * CRLF.length);
      this.#length = Number(/^content-length: *(\d+)/im.exec(this.#head)?.[1]);
    }
    const chunked = Number.isNaN(this.#length);
    if (chunked && this.#tail !== LAST_CHUNK) return;
    const body = chunked ? joinChunks(this.#body) : this.#body;
    if (body === undefined || body.length < this.#length) return;
    const reply = { status: Number(this.#head.slice(9, 12)), head: this.#head, body };
    this.#head = this.#body = '';
    this.#waiting?.resolve(reply);
  }
}

/** The content of a chunked body, or undefined if its last chunk is still to come. */
function joinChunks(raw: string): string | undefined {
  let content = '';
  for (let at = 0; at < raw.length; ) {
    const start = raw.indexOf(CRLF, at) + CRLF.length;
    const size = Number.parseInt(raw.slice(at, start), 16);
    if (size === 0) return content;
    content += raw.slice(start, start + size);
    at = start + size + CRLF.length;
  }
  return undefined;
}
