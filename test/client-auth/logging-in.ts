import { auth } from 'mcpwire/client';
import { approve, memoryProvider } from './world.js';

export async function finish(serverUrl, provider, loginUrl = provider.redirects.at(-1)) {
  const { code, iss, state } = Object.fromEntries(await approve(loginUrl));
  return auth(provider, { serverUrl, authorizationCode: code, iss, state });
}

export async function loggedIn(serverUrl, provider = memoryProvider()) {
  await auth(provider, { serverUrl, scope: 'read' });
  await finish(serverUrl, provider);
  return provider;
}
