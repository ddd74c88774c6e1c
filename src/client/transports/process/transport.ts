import type { ChildProcess, IOType } from 'node:child_process';
import { once } from 'node:events';
import { PassThrough, type Readable, type Stream, type Writable } from 'node:stream';
import spawn from 'cross-spawn';
import { LIMITS } from '../../../protocol/limits.js';
import { SdkError, SdkErrorCode } from '../../../protocol/sdk-errors.js';
import { LineWriter } from '../../../protocol/transport/line-writer.js';
import { LineSplitter } from '../../../protocol/transport/lines.js';
import { type NetworkDetails, TextTransport } from '../../../protocol/transport/transport.js';
import type { JSONRPCMessage } from '../../../protocol/types.js';
import { settlesWithin } from '../../../util/timers.js';
import type { ClientTransport } from '../transport.js';
import { getDefaultEnvironment } from './environment.js';
import { ProbeWarningFilter } from './probe-warning.js';
import { endProcessTree } from './tree.js';

export interface StdioServerParameters {
  command: string;
  args?: string[];
  /** Added to `getDefaultEnvironment()`. */
  env?: Record<string, string>;
  cwd?: string;
  /**
   * By default it is copied to this process's stderr. With `'pipe'`, read `transport.stderr`. Either way, its end also
   * goes into the error of an exit. `'inherit'` gives the child the stream itself.
   */
  stderr?: IOType | Stream | number;
  /** The largest message that is read. 64 MiB by default. */
  maxBufferSize?: number;
}

const STDERR_TAIL_BYTES = 2000;
/** The most piped stderr that is buffered until someone reads it. More is dropped, as blocking would hang the child. */
const UNREAD_STDERR_BYTES = 1024 * 1024;
/** How long to wait for a child's output after it exits. A grandchild may hold the pipe open forever. */
const LAST_OUTPUT_MS = 500;
/** How long to wait for the rest of stderr after stopping the child. */
const LAST_STDERR_MS = 100;

interface Running {
  child: ChildProcess;
  writer: LineWriter;
  stderrTail: Buffer;
  probeWarning: ProbeWarningFilter;
  /** Set once a revision is agreed. Before that the child may be restarted, so `stderr` stays open when it exits. */
  hasNegotiated?: boolean;
}

/**
 * Starts a server as a child process, and talks to it over its standard streams.
 * @example
 * await client.connect(new StdioClientTransport({ command: 'node', args: ['server.js'] }));
 */
export class StdioClientTransport extends TextTransport implements ClientTransport {
  readonly network: NetworkDetails = { transport: 'pipe' };
  closeReason: Error | undefined;

  readonly #server: StdioServerParameters;
  #stderr: PassThrough | null = null;
  #running: Running | undefined;
  #stopping: Promise<void> | undefined;

  constructor(server: StdioServerParameters) {
    super();
    this.#server = server;
    if (server.stderr === 'pipe' || server.stderr === 'overlapped') this.#stderr = new PassThrough();
  }

  /** With `stderr: 'pipe'`, the child's stderr. It exists before `start`, so that no output is missed. */
  get stderr(): Readable | null {
    return this.#stderr;
  }

  get pid(): number | null {
    return this.#running?.child.pid ?? null;
  }

  get serverKey(): string {
    const { command, args, cwd } = this.#server;
    return JSON.stringify([command, args, cwd]);
  }

  setProtocolVersion(): void {
    const running = this.#running;
    if (!running) return;
    running.hasNegotiated = true;
    // Stop filtering one turn later, since stderr that was written before the reply may be read after it.
    setImmediate(() => this.#takeStderr(running, running.probeWarning.stop()));
  }

  async start(): Promise<void> {
    if (this.#running) return;
    const { command, args = [], env, cwd, stderr = 'pipe', maxBufferSize = LIMITS.messageBytes } = this.#server;
    if (this.#stderr?.writableEnded) this.#stderr = new PassThrough();
    const child = spawn(command, args, {
      cwd,
      env: { ...getDefaultEnvironment(), ...env },
      stdio: ['pipe', 'pipe', stderr],
      windowsHide: true,
    });
    const running: Running = {
      child,
      writer: new LineWriter(child.stdin as Writable),
      stderrTail: Buffer.alloc(0),
      probeWarning: new ProbeWarningFilter(),
    };
    this.#running = running;
    this.closeReason = undefined;
    try {
      await once(child, 'spawn');
    } catch (error) {
      this.#running = undefined;
      const place = cwd ? ` in ${cwd}` : '';
      throw Object.assign(error as Error, { message: `Cannot start ${command}${place}: ${(error as Error).message}` });
    }

    const lines = new LineSplitter(maxBufferSize, (line) => this.receive(line));
    const lost = (): void => void this.#lose(running, closed).catch((error) => this.onerror?.(error));
    const closed = new Promise((resolve) => child.once('close', resolve));
    child.on('error', (error) => this.onerror?.(error)).once('exit', lost);
    child.stdin?.on('error', lost);
    child.stdout?.on('data', (chunk: Buffer) => lines.push(chunk)).on('error', lost);
    child.stdout?.on('end', () => {
      lines.flush();
      lost();
    });
    child.stderr?.on('data', (chunk: Buffer) => this.#takeStderr(running, running.probeWarning.filter(chunk)));
    child.stderr?.on('end', () => this.#takeStderr(running, running.probeWarning.rest()));
  }

  send(message: JSONRPCMessage): Promise<void> {
    const running = this.#running;
    if (!running) return Promise.reject(this.closeReason ?? new SdkError(SdkErrorCode.NotConnected, 'Not connected'));
    if (!running.hasNegotiated && Object(message).method === 'server/discover') running.probeWarning.isExpected = true;
    return running.writer.write(message);
  }

  /** Ends the server and every process that it started. */
  async close(): Promise<void> {
    if (this.#running) this.#stopping = this.#stop(this.#running);
    await this.#stopping;
    this.#stderr?.end();
  }

  #takeStderr(running: Running, chunk: Buffer): void {
    if (chunk.length === 0) return;
    if (this.#server.stderr === undefined) process.stderr.write(chunk);
    running.stderrTail = Buffer.concat([running.stderrTail, chunk]).subarray(-STDERR_TAIL_BYTES);
    const stderr = this.#stderr;
    if (!stderr?.writable) return;
    const room = stderr.readableFlowing === null ? UNREAD_STDERR_BYTES : LIMITS.unreadBytes;
    if (stderr.writableLength < room) stderr.write(chunk);
  }

  /** Closes the transport after the child has exited, or has closed its stdin or stdout. */
  async #lose(running: Running, closed: Promise<unknown>): Promise<void> {
    await settlesWithin(closed, LAST_OUTPUT_MS);
    if (this.#running !== running) return;
    this.closeReason = exitError(this.#server.command, running);
    if (running.hasNegotiated) this.#stderr?.end();
    this.#stopping = this.#stop(running);
    await this.#stopping;
  }

  async #stop({ child, writer }: Running): Promise<void> {
    this.#running = undefined;
    try {
      await endProcessTree(child, () => {
        writer.flush();
        child.stdin?.end();
      });
      if (child.stderr?.readable) await settlesWithin(once(child.stderr, 'close'), LAST_STDERR_MS);
    } finally {
      for (const stream of child.stdio) stream?.destroy();
      this.onclose?.();
    }
  }
}

function exitError(command: string, { child: { exitCode, signalCode }, stderrTail }: Running): SdkError {
  const stderr = stderrTail.toString().trim();
  let how = 'stopped reading or writing';
  if (signalCode) how = `was ended by ${signalCode}`;
  else if (exitCode !== null) how = `exited with code ${exitCode}`;
  const message = `Connection closed: the server (${command}) ${how}${stderr && `. Its last output:\n${stderr}`}`;
  return new SdkError(SdkErrorCode.ConnectionClosed, message, { exitCode, signal: signalCode, stderr });
}
