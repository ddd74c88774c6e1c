import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from 'mcpwire/client';
import { expect, onTestFinished, test } from 'vitest';
import { INFO, type Json } from '../../support/wire.js';
import { memoryAuthProvider } from '../browser/auth-provider.js';
import { createProject, installPackage } from './install.js';
import { startWorker } from './launch.js';

const LIBRARY = '@cloudflare/workers-oauth-provider';

test("on workerd, the sign-in guide's Worker lets hosts register, sign in, call and refresh", async () => {
  const [project, installed] = await Promise.all([createProject(), installPackage(LIBRARY, '1.3.0')]);
  onTestFinished(() => rmSync(project, { recursive: true }));
  cpSync(join(installed, 'node_modules'), join(project, 'node_modules'), { recursive: true });
  const snippet = readFileSync('docs/sign-in.md', 'utf8')
    .split(/```\w*/)
    .find((part) => part.includes(`from '${LIBRARY}'`));
  writeFileSync(join(project, 'guide.js'), String(snippet));
  const { url } = await startWorker(project, 'sign-in.mjs');
  const send = (target: Json, init?: RequestInit) => {
    const { pathname, search } = new URL(target);
    return fetch(url + pathname + search, init);
  };

  for (const user of ['alice', 'bob']) {
    const { kept, provider } = await memoryAuthProvider('/back');
    const authProvider = {
      ...provider,
      clientMetadata: { client_name: 'Host', redirect_uris: [provider.redirectUrl] },
    };
    const transport = () =>
      new StreamableHTTPClientTransport(new URL('https://mcp.example.com/mcp'), { authProvider, fetch: send });
    await expect(new Client(INFO).connect(transport())).rejects.toThrow(UnauthorizedError);
    const back = await send(`${kept.loginUrl}&user=${user}`, { redirect: 'manual' });
    await transport().finishAuth(new URL(String(back.headers.get('location'))).searchParams);
    const client = new Client(INFO);
    onTestFinished(() => client.close());
    await client.connect(transport());
    const expected = [{ type: 'text', text: `You are ${user}` }];
    expect((await client.callTool({ name: 'whoami' })).content).toEqual(expected);
    kept.tokens = { ...kept.tokens, access_token: 'spoiled' };
    expect((await client.callTool({ name: 'whoami' })).content).toEqual(expected);
    expect(kept.tokens.access_token).not.toBe('spoiled');
  }
}, 180_000);
