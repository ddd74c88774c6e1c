import { setTimeout as sleep } from 'node:timers/promises';
import { type AuthOptions, type CreateMcpHandlerOptions, McpServer } from 'mcpwire/server';
import { onTestFinished, vi } from 'vitest';
import { type MockIssuer, startIssuer } from '../support/issuer.js';
import { INFO, type Json, listen, modern } from '../support/wire.js';

/** The server's public name. Nothing connects to it: the tests call on loopback, as a proxy would. */
export const RESOURCE = 'https://mcp.test/mcp';
export const METADATA_URL = 'https://mcp.test/.well-known/oauth-protected-resource/mcp';

export const now = () => Math.floor(Date.now() / 1000);
export const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
export const callOf = (name: string) => modern('tools/call', { name });

export const listenTo = modern('subscriptions/listen', { notifications: { toolsListChanged: true } });

export async function issuerForTest(options?: Parameters<typeof startIssuer>[0]): Promise<MockIssuer> {
  const issuer = await startIssuer(options);
  onTestFinished(issuer.close);
  return issuer;
}

/** Moves the date, and leaves timers and sockets real. */
export function advance(seconds: number): void {
  vi.setSystemTime(Date.now() + seconds * 1000);
  onTestFinished(() => void vi.useRealTimers());
}

/** Time still passes, and `skipMinute` moves it on. */
export function useTimers(): void {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

export async function skipMinute(): Promise<void> {
  await vi.advanceTimersByTimeAsync(61_000);
  await sleep(50);
}

export async function setUp(
  auth: Partial<AuthOptions> = {},
  { issuer: given, ...options }: CreateMcpHandlerOptions & { issuer?: MockIssuer } = {},
) {
  const issuer = given ?? (await issuerForTest());
  const server = new McpServer(INFO);
  server.registerTool('whoami', {}, (ctx) => JSON.stringify(ctx.http?.authInfo));
  server.registerTool('erase', { scopes: ['write'] }, () => 'erased');
  const errors: Error[] = [];
  const http = await listen(server, {
    ...options,
    auth: { issuer: issuer.url, resource: RESOURCE, ...auth },
    onerror: (error) => errors.push(error),
  });

  async function send(headers: Record<string, string>, message = callOf('whoami')) {
    const response = await http.post(message, headers);
    const body: Json = await response.json();
    return {
      status: response.status,
      headers: response.headers,
      challenge: response.headers.get('www-authenticate'),
      body,
    };
  }
  const token = (claims: Json = {}, header?: Json) => issuer.token({ aud: RESOURCE, ...claims }, header);
  const status = async (text: string | Promise<string>) => (await send(bearer(await text))).status;
  const caller = async (text: string | Promise<string>) =>
    JSON.parse((await send(bearer(await text))).body.result.content[0].text);
  return { ...http, issuer, server, errors, send, token, status, caller };
}
