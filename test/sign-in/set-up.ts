import { createHash } from 'node:crypto';
import { type SignInOptions, signIn } from 'mcpwire/auth';
import { type Backend, createMcpHandler, memoryBackend } from 'mcpwire/server';
import { onTestFinished } from 'vitest';
import { headersFor, type Json, modern } from '../support/wire.js';
import { notesServer, SECRET } from './notes-server.js';
import { type Kind, providerAt, startStandIn } from './stand-in.js';

export const ORIGIN = 'https://mcp.test';
export const REDIRECT = 'https://host.test/callback';
const VERIFIER = 'v'.repeat(43);

type Send = (url: string, init?: RequestInit) => Promise<Response>;

/** A browser with cookies of its own. It follows redirects, until one leads to the client. */
function browser(send: Send, sites: string[]) {
  const cookies = new Map<string, string>();
  async function go(url: string, form?: Json, headers: Json = {}): Promise<Json> {
    if (!sites.includes(new URL(url).origin)) return { url, query: Object.fromEntries(new URL(url).searchParams) };
    const cookie = [...cookies].map((pair) => pair.join('=')).join('; ');
    const post = form && { method: 'POST', body: new URLSearchParams(form) };
    const response = await send(url, {
      ...post,
      redirect: 'manual',
      headers: { cookie, accept: 'text/html', ...headers },
    });
    for (const line of response.headers.getSetCookie()) cookies.set(...(line.split(/[=;]/, 2) as [string, string]));
    const location = response.headers.get('location');
    if (location) return go(new URL(location, url).href);
    return { url, status: response.status, headers: response.headers, text: await response.text() };
  }
  function answer(page: Json, answer = 'allow', headers?: Json) {
    const hidden = [...page.text.matchAll(/type="hidden" name="(.*?)" value="(.*?)"/g)].map((match) => match.slice(1));
    return go(page.url, { answer, ...Object.fromEntries(hidden) }, headers);
  }
  return { go, answer, cookies };
}

/** What a host and its user do with a server at `origin`. */
export function hostFor(origin: string, providerOrigin: string, send: Send = fetch) {
  const read = async (response: Response): Promise<Json> => ({
    status: response.status,
    ...JSON.parse((await response.text()) || '{}'),
  });
  const post = async (path: string, form: Json) =>
    read(await send(origin + path, { method: 'POST', body: new URLSearchParams(form) }));
  const newBrowser = () => browser(send, [origin, providerOrigin]);

  async function register(metadata: Json = {}): Promise<Json> {
    const body = JSON.stringify({
      client_name: 'Host',
      redirect_uris: [REDIRECT],
      token_endpoint_auth_method: 'none',
      ...metadata,
    });
    return read(
      await send(`${origin}/oauth/register`, { method: 'POST', headers: { 'content-type': 'application/json' }, body }),
    );
  }
  function authorizeUrl(client_id: string, params: Json = {}): string {
    const code_challenge = createHash('sha256').update(VERIFIER).digest('base64url');
    const all = {
      client_id,
      response_type: 'code',
      redirect_uri: REDIRECT,
      state: 's',
      code_challenge,
      code_challenge_method: 'S256',
      ...params,
    };
    return `${origin}/oauth/authorize?${new URLSearchParams(all)}`;
  }
  /** Resolves with the query that the client gets. */
  async function authorize(client_id: string, params?: Json, name = 'alice', user = newBrowser()): Promise<Json> {
    const atProvider = await user.answer(await user.go(authorizeUrl(client_id, params)));
    return (await user.go(atProvider.url, { name })).query;
  }
  const redeem = (client_id: string, code: string, more?: Json) =>
    post('/oauth/token', {
      grant_type: 'authorization_code',
      client_id,
      code,
      code_verifier: VERIFIER,
      redirect_uri: REDIRECT,
      ...more,
    });
  const refresh = ({ client_id }: Json, refresh_token: string) =>
    post('/oauth/token', { grant_type: 'refresh_token', client_id, refresh_token });
  async function logIn(params?: Json, name?: string): Promise<Json> {
    const { client_id } = await register();
    return { client_id, ...(await redeem(client_id, (await authorize(client_id, params, name)).code)) };
  }
  async function call(token: string, name = 'whoami'): Promise<Json> {
    const message = modern('tools/call', { name });
    const headers = { ...headersFor(message), authorization: `Bearer ${token}` };
    const { status, result } = await read(
      await send(`${origin}/mcp`, { method: 'POST', headers, body: JSON.stringify(message) }),
    );
    return { status, text: result?.content[0].text, isError: result?.isError };
  }
  return { send, post, newBrowser, register, authorizeUrl, authorize, redeem, refresh, logIn, call };
}

/** Two instances with one backend, which take requests in turn. */
export async function setUp(
  options: Partial<SignInOptions> = {},
  kind: Kind = 'github',
  backend: Backend = { ...memoryBackend(), isVolatile: false },
) {
  const provider = await startStandIn(kind);
  onTestFinished(provider.close);
  const errors: Error[] = [];
  const handlers = [1, 2].map(() => {
    const auth = signIn({
      resource: `${ORIGIN}/mcp`,
      secret: SECRET,
      provider: providerAt(kind, provider.origin),
      allow: () => true,
      scopesSupported: ['write'],
      ...options,
    });
    const handler = createMcpHandler(notesServer(auth), { auth, backend, onerror: (error) => errors.push(error) });
    onTestFinished(() => handler.close({ drainMs: 0 }));
    return handler;
  });
  let turn = 0;
  const send: Send = (url, init) =>
    url.startsWith(ORIGIN) ? handlers[turn++ % 2].fetch(new Request(url, init)) : fetch(url, init);
  return { ...hostFor(ORIGIN, provider.origin, send), provider, backend, errors };
}
