import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, type ClientOptions } from 'mcpwire/client';
import { createGateway, type GatewayOptions } from 'mcpwire/gateway';
import type { ServeOptions } from 'mcpwire/node';
import { McpServer, type ServerSource } from 'mcpwire/server';
import { type TestClientOptions, testClient } from 'mcpwire/testing';
import { onTestFinished } from 'vitest';
import { INFO, type Json, listen, MODERN, user } from '../support/wire.js';

export const ERAS = ['legacy', 'modern'] as const;
export const SOON = { timeout: 20_000 };
/** A busy machine must not make an upstream count as slow. */
export const PATIENT = 30_000;
export const STATEFUL = { command: process.execPath, args: ['test/gateway/fixtures/stateful.mjs'], waitMs: PATIENT };

export function fixture(name: string, env: Record<string, string> = {}, ...args: string[]) {
  const file = `test/gateway/fixtures/${name}.ts`;
  return { command: process.execPath, args: ['--import', 'tsx', file, ...args], env, waitMs: PATIENT };
}

export function gatewayOf(mcpServers: GatewayOptions['mcpServers'], options: Partial<GatewayOptions> = {}) {
  const errors: string[] = [];
  const gateway = createGateway({ mcpServers, onerror: ({ message }) => errors.push(message), ...options });
  onTestFinished(() => gateway.close());
  return Object.assign(gateway, { errors });
}

export async function local(server: Json, options?: TestClientOptions) {
  const client = await testClient(server, { era: 'modern', ...options });
  onTestFinished(() => client.close());
  return client;
}

export async function remote(url: URL, era: string, setUp?: (client: Client) => unknown, options?: ClientOptions) {
  const client = new Client(INFO, {
    versionNegotiation: { mode: era === 'modern' ? { pin: MODERN } : 'legacy' },
    ...options,
  });
  setUp?.(client);
  await client.connect(url);
  onTestFinished(() => client.close());
  return client;
}

export const LOST = /state that it kept for you is lost/;

/** Serves a gateway with auth. Each token is its user's name, unless `hasSubject` is false. */
export async function withUsers(gateway: ServerSource, era: string, hasSubject = true, options: ServeOptions = {}) {
  const verifyAccessToken = async (token) => ({ ...user(token), token, subject: hasSubject ? token : undefined });
  const { url, close } = await listen(gateway, {
    auth: { resource: 'http://127.0.0.1/mcp', verifier: { verifyAccessToken } },
    ...options,
  });
  const connect = async (token: string, setUp?) => {
    const client = new Client(INFO, { versionNegotiation: { mode: era === 'modern' ? { pin: MODERN } : 'legacy' } });
    setUp?.(client);
    await client.connect(url, { authProvider: { token: () => token } });
    onTestFinished(() => client.close());
    return client;
  };
  return Object.assign(connect, { close });
}

export function perSessionNotes(): McpServer {
  const server = new McpServer(INFO, { supportedProtocolVersions: ['2025-11-25'] });
  const notes = new Map();
  server.registerTool('note', { inputSchema: { type: 'object' } }, ({ set }, { sessionId }) => {
    if (set) notes.set(sessionId, set);
    return notes.get(sessionId) ?? 'nothing';
  });
  return server;
}

export async function text(client: Json, name: string, args: Json = {}): Promise<string> {
  return (await client.callTool({ name, arguments: args })).content[0].text;
}

export async function json(client: Json, name: string, args: Json = {}): Promise<Json> {
  return JSON.parse(await text(client, name, args));
}

export async function toolNames(client: Json): Promise<string[]> {
  return (await client.listTools()).tools.map(({ name }) => name);
}

/** Collects the params of one kind of notification. */
export function heard(client: Client, method: string): Json[] {
  const all: Json[] = [];
  client.setNotificationHandler(`notifications/${method}` as Json, ({ params }) => all.push(params));
  return all;
}

export function scratchFile(content = ''): string {
  const folder = mkdtempSync(join(tmpdir(), 'gateway-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'file'), content);
  return join(folder, 'file');
}

export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    // In a container, nobody may collect an orphan that has ended.
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
