import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { setUp } from '../../sign-in/set-up.js';

test('pending logins are bounded, and a flood of them ends no login and no open consent page', async () => {
  const { register, authorizeUrl, newBrowser, send, logIn, refresh, redeem, call } = await setUp();
  const [login, user] = [await logIn(), newBrowser()];
  const page = await user.go(authorizeUrl(login.client_id));
  const large = authorizeUrl((await register()).client_id, { state: 'x'.repeat(7500) });
  // Without the pauses, no timer of the stand-in's idle connections would run.
  for (let count = 0; count < 1100; count++) await send(large).then(() => setImmediate());
  expect([(await user.go(page.url)).status, (await refresh(login, login.refresh_token)).status]).toEqual([400, 200]);
  const { query } = await user.go((await user.answer(page)).url, { name: 'bob' });
  expect((await call((await redeem(login.client_id, query?.code)).access_token)).status).toBe(200);
  expect((await send(large + 'x'.repeat(1000))).status).toBe(414);
});

test("one user's logins and refreshes take bounded room", async () => {
  const { logIn, call, refresh, backend } = await setUp();
  const [bob, oldest] = [await logIn({}, 'bob'), await logIn()];
  let login = oldest;
  for (let count = 0; count < 50; count++) login = await logIn();
  const statuses = await Promise.all([bob, oldest, login].map(async (each) => (await call(each.access_token)).status));
  expect(statuses).toEqual([200, 401, 200]);

  const write = vi.spyOn(backend.store, 'write');
  for (let count = 0, token = login.refresh_token; count < 40; count++)
    token = (await refresh(login, token)).refresh_token;
  const keys = write.mock.calls.map(([key]) => key).filter((key) => key.includes('RefreshToken'));
  const records = await Promise.all([...new Set(keys)].map((key) => backend.store.read(key)));
  expect(records.filter(({ payload }) => payload)).toHaveLength(16);
});

test('a flood of authorization requests drops no sign-in that is past its consent', async () => {
  const { register, authorizeUrl, newBrowser, send, redeem, call } = await setUp();
  const { client_id } = await register();
  // The instances take requests in turn, so with two users each instance has begun one of the sign-ins.
  const users = [newBrowser(), newBrowser()];
  const pages = [await users[0].go(authorizeUrl(client_id))];
  await register();
  pages.push(await users[1].go(authorizeUrl(client_id)));
  const atProvider = [await users[0].answer(pages[0]), await users[1].answer(pages[1])];
  const large = authorizeUrl(client_id, { state: 'x'.repeat(7500) });
  for (let count = 0; count < 1100; count++) await send(large).then(() => setImmediate());
  for (const [index, user] of users.entries()) {
    const { query } = await user.go(atProvider[index].url, { name: 'alice' });
    expect(query?.code).toBeDefined();
    expect((await call((await redeem(client_id, query.code)).access_token)).status).toBe(200);
  }
});

test('sign-ins that are past their consent are bounded too', async () => {
  const { register, authorizeUrl, newBrowser, backend } = await setUp();
  const large = authorizeUrl((await register()).client_id, { state: 'x'.repeat(7500) });
  const write = vi.spyOn(backend.store, 'write');
  const consent = async (user = newBrowser()) => ({ user, atProvider: await user.answer(await user.go(large)) });
  const first = await consent();
  const keys = write.mock.calls.map(([key]) => key);
  write.mockRestore();
  for (let count = 0; count < 1100; count++) await consent();
  for (const key of keys) expect(await backend.store.read(key)).toEqual({});
  expect((await first.user.go(first.atProvider.url, { name: 'alice' })).status).toBe(400);
});
