// A hand-driven peer, for tests that are about what is on the wire.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { createParser } from 'eventsource-parser';
import { type ServeOptions, serve } from 'mcpwire/node';
import type { ServerSource } from 'mcpwire/server';
import { onTestFinished } from 'vitest';

// biome-ignore lint/suspicious/noExplicitAny: tests reach into whatever came back
export type Json = any;

export const INFO = { name: 'test', version: '1.0.0' };
export const MODERN = '2026-07-28';

export function legacy(method: string, params?: Json, id: string | number = 1): Json {
  return { jsonrpc: '2.0', id, method, ...(params && { params }) };
}

export function modern(method: string, params: Json = {}, capabilities: Json = {}, id: string | number = 1): Json {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': MODERN,
    'io.modelcontextprotocol/clientInfo': INFO,
    'io.modelcontextprotocol/clientCapabilities': capabilities,
    ...params._meta,
  };
  return legacy(method, { ...params, _meta }, id);
}

export function notification(method: string, params?: Json): Json {
  return { jsonrpc: '2.0', method, ...(params && { params }) };
}

export function initialize(protocolVersion = '2025-11-25', capabilities: Json = {}): Json {
  return legacy('initialize', { protocolVersion, capabilities, clientInfo: INFO }, 'init');
}

export function user(subject: string, scopes: string[] = []) {
  return { token: `token of ${subject}`, clientId: 'app', issuer: 'https://issuer.test', subject, scopes };
}

/** The headers that a conforming client would send with a message. */
export function headersFor(message: Json): Record<string, string> {
  const version = message?.params?._meta?.['io.modelcontextprotocol/protocolVersion'];
  const name = message?.params?.name ?? message?.params?.uri;
  return {
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    ...(version && {
      'mcp-protocol-version': version,
      'mcp-method': message.method,
      ...(name && { 'mcp-name': name }),
    }),
  };
}

/** Each message of a response, whether it is JSON or a stream. */
export async function* messagesOf(response: Response): AsyncGenerator<Json> {
  if (!response.headers.get('content-type')?.startsWith('text/event-stream')) return yield await response.json();
  const queue: Json[] = [];
  const parser = createParser({ onEvent: ({ data }) => data && queue.push(JSON.parse(data)) });
  for await (const text of (response.body as ReadableStream).pipeThrough(new TextDecoderStream())) {
    parser.feed(text);
    yield* queue.splice(0);
  }
}

export async function collect(response: Response | Promise<Response>): Promise<Json[]> {
  const messages = [];
  for await (const message of messagesOf(await response)) messages.push(message);
  return messages;
}

/** Serves on a free loopback port until the test ends. */
export async function listen(source: ServerSource, options: ServeOptions = {}) {
  const running = await serve(source, { port: 0, ...options });
  onTestFinished(() => running.close({ drainMs: 0 }));
  const post = (message: Json, headers: Record<string, string> = {}, signal?: AbortSignal) =>
    fetch(running.url, {
      method: 'POST',
      headers: { ...headersFor(message), ...headers },
      body: typeof message === 'string' ? message : JSON.stringify(message),
      signal,
    });
  const session = async (version?: string, capabilities?: Json) => {
    const response = await post(initialize(version, capabilities));
    await response.text();
    return { 'mcp-session-id': String(response.headers.get('mcp-session-id')) };
  };
  const call = async (message: Json, headers?: Record<string, string>) =>
    (await collect(post(message, headers))).at(-1);
  return { ...running, post, call, session };
}

/** Runs a stdio server until the test ends. */
export function spawnServer(file: string, env: Record<string, string> = {}, nodeOptions: string[] = []) {
  const child = spawn(process.execPath, [...nodeOptions, '--import', 'tsx', file], { env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr += chunk;
  });
  const send = (message: Json) =>
    child.stdin.write(`${typeof message === 'string' ? message : JSON.stringify(message)}\n`);
  const next = async (): Promise<Json> => JSON.parse((await lines.next()).value);
  const call = (message: Json) => {
    send(message);
    return next();
  };
  return { child, send, next, call, stderr: () => stderr, exited: once(child, 'close') };
}

export function gate<T = void>() {
  let open: (value: T) => void = () => undefined;
  const opened = new Promise<T>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
