// The programs of this folder are written for the official SDK. Each prints what it observes, one line of JSON a label.
import { Client, type ClientOptions, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { createMcpHandler, InMemoryTransport, type McpServer, type Server } from '@modelcontextprotocol/server';

export const info = { name: 'parity', version: '1.0.0' };
export const text = (value: unknown) => ({ content: [{ type: 'text' as const, text: String(value) }] });
export const settle = (ms = 30) => new Promise((resolve) => setTimeout(resolve, ms));

/** The wording of the SDK's own errors is free to differ, so only their class and code are shown. */
export async function observe(label: string, action: () => unknown): Promise<void> {
  let value: unknown;
  try {
    value = await action();
  } catch (error) {
    value = { threw: (error as Error).constructor.name, code: (error as { code?: unknown }).code };
  }
  console.log(JSON.stringify([label, value ?? null], (key, part) => (key === '$schema' ? undefined : part)));
}

export function failure(promise: Promise<unknown>): Promise<Error & { code?: unknown; data?: unknown }> {
  return promise.then(
    () => Promise.reject(new Error('It did not fail')),
    (error) => error,
  );
}

/** In process, as most test suites do it. */
export async function linked(server: McpServer | Server, client = new Client(info)): Promise<Client> {
  const [near, far] = InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(far), client.connect(near)]);
  return client;
}

export const MODERN: ClientOptions = { versionNegotiation: { mode: { pin: '2026-07-28' } } };
export const LEGACY: ClientOptions = { versionNegotiation: { mode: 'legacy' } };

export async function fetching(handler: ReturnType<typeof createMcpHandler>, client: Client): Promise<Client> {
  const fetch = (url: string | URL, init?: RequestInit) => handler.fetch(new Request(url, init));
  await client.connect(new StreamableHTTPClientTransport(new URL('http://127.0.0.1/mcp'), { fetch }));
  return client;
}

export function served(factory: () => McpServer | Server, client: Client): Promise<Client> {
  return fetching(createMcpHandler(factory), client);
}
