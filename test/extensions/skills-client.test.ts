import { SkillsClient, SkillVerificationError } from 'mcpwire/client/ext/skills';
import { Server } from 'mcpwire/server';
import { SKILLS_EXTENSION_ID, skillEntry } from 'mcpwire/server/ext/skills';
import { testClient } from 'mcpwire/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import { INFO, manifest } from './support.js';

const text = manifest('tea');
const tea = await skillEntry('tea', { 'SKILL.md': text, 'notes.md': 'Notes' });

/** A server that gives whatever the test says, sound or not. */
async function hostOf(answer, options = {}, extensions = { [SKILLS_EXTENSION_ID]: {} }) {
  const server = new Server(INFO, { capabilities: { resources: {}, extensions } });
  server.fallbackRequestHandler = ({ params }) => answer(params);
  const client = await testClient(server);
  onTestFinished(() => client.close());
  return new SkillsClient(client, options);
}

it.each([
  ['size', tea, `${text}!`],
  ['digest', tea, text.replace('Body', 'Evil')],
  ['frontmatter', { ...tea, frontmatter: { ...tea.frontmatter, license: 'MIT' } }, text],
  ['frontmatter', { ...tea, resources: 'dynamic' }, text.replace('name:', 'allowed-tools: Bash\nname:')],
  ['frontmatter', { ...tea, resources: 'dynamic' }, 'No frontmatter'],
  ['frontmatter', { ...tea, resources: 'dynamic' }, text.replace('name:', `${'#\n'.repeat(40_000)}name:`)],
])('refuses a file for its %s', async (reason, skill, served) => {
  const host = await hostOf(({ uri }) => ({ contents: [{ uri, text: served }] }));
  const error = await host.read(skill).catch((failure) => failure);
  expect([error instanceof SkillVerificationError, error.reason, error.uri]).toEqual([true, reason, tea.uri]);
});

it('asks for no file that is not of the skill', async () => {
  const answer = vi.fn(({ uri }) => ({ contents: [{ uri, text: 'Today' }] }));
  const host = await hostOf(answer);
  const dynamic = { ...tea, resources: 'dynamic' };
  await expect(host.read(tea, 'new.md')).rejects.toMatchObject({ reason: 'unlisted' });
  for (const ref of ['skill://other/SKILL.md', 'skill://tea2/a', 'file:///etc/hosts', '..%2Fother']) {
    await expect(host.read(dynamic, ref)).rejects.toMatchObject({ reason: 'unlisted' });
  }
  expect(answer).not.toHaveBeenCalled();
  expect(await host.read(dynamic, 'new.md')).toMatchObject({ text: 'Today', verified: false });
});

it('fetches a file again if the cached copy is older than the entry', async () => {
  let notes = 'Notes';
  const answer = vi.fn(({ uri }) => ({ contents: [{ uri, text: notes }], ttlMs: 60_000 }));
  const host = await hostOf(answer);
  await host.read(tea, 'notes.md');
  notes = 'Newer';
  await host.read(tea, 'notes.md');
  const newer = await skillEntry('tea', { 'SKILL.md': text, 'notes.md': notes });
  expect([(await host.read(newer, 'notes.md')).text, answer.mock.calls.length]).toEqual(['Newer', 2]);
  await expect(host.read(tea, 'notes.md')).rejects.toMatchObject({ reason: 'digest' });
});

it.each([
  ['resources', { ...tea, resources: undefined }],
  ['its folder must be too', { ...tea, frontmatter: { name: 'other', description: 'Other' } }],
  ['not among its files', { ...tea, resources: tea.resources.slice(1) }],
  ['a file is listed twice', { ...tea, resources: [...tea.resources, ...tea.resources] }],
  ["not a file in the skill's folder", { ...tea, resources: [{ ...tea.resources[0], uri: 'skill://tea/..%5Cx' }] }],
  ['expected object', null],
])('names a faulty entry: %s', async (reason, entry) => {
  const good = await skillEntry('good', { 'SKILL.md': manifest('good') });
  const answer = () => ({ skills: [good, entry], skill: entry });
  const host = await hostOf(answer);
  await expect(host.list()).rejects.toThrow(reason);
  await expect(host.get(tea.uri)).rejects.toThrow(reason);
  expect(await (await hostOf(answer, { skipInvalid: true })).list()).toMatchObject({
    skills: [good],
    invalid: [{ index: 1, reason: expect.stringContaining(reason) }],
  });
});

it('refuses a repeated skill, another skill than it asked for, and a list with no end', async () => {
  const host = await hostOf(() => ({ skills: [tea, tea], skill: tea }));
  await expect(host.list()).rejects.toThrow('listed twice');
  await expect(host.get('skill://other/SKILL.md')).rejects.toThrow('not skill://other/SKILL.md');
  const endless = await hostOf(({ cursor = '' }) => ({ skills: [], nextCursor: `${cursor}.` }));
  await expect(endless.list()).rejects.toMatchObject({ code: 'LIST_PAGINATION_EXCEEDED' });
});

it('sends nothing to a server that has not declared skills', async () => {
  const answer = vi.fn();
  const host = await hostOf(answer, {}, {});
  expect([host.supported, await host.list()]).toEqual([false, { skills: [], invalid: [] }]);
  await expect(host.get(tea.uri)).rejects.toMatchObject({ code: 'CAPABILITY_NOT_SUPPORTED' });
  await expect(host.readDirectory('skill://tea')).rejects.toMatchObject({ code: 'CAPABILITY_NOT_SUPPORTED' });
  expect(answer).not.toHaveBeenCalled();
});
