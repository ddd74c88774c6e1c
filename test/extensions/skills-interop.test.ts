import * as officialClient from '@modelcontextprotocol/client';
import * as officialHost from '@modelcontextprotocol/client/ext/skills';
import * as officialServer from '@modelcontextprotocol/server';
import * as officialSkills from '@modelcontextprotocol/server/ext/skills';
import * as ourClient from 'mcpwire/client';
import * as ourHost from 'mcpwire/client/ext/skills';
import * as ourServer from 'mcpwire/server';
import * as ourSkills from 'mcpwire/server/ext/skills';
import { describe, expect, it, onTestFinished } from 'vitest';
import { INFO, manifest } from './support.js';

const ours = { ...ourServer, ...ourClient, ...ourSkills, ...ourHost };
const official = { ...officialServer, ...officialClient, ...officialSkills, ...officialHost };

const FILES = {
  'tea/SKILL.md': `\uFEFF${manifest('tea').replaceAll('\n', '\r\n')}`,
  'tea/notes/thé vert.md': 'Green',
  'tea/logo.png': Uint8Array.of(0xff, 0),
};

describe.each(['auto', 'legacy'])('negotiating %s', (mode) => {
  it.each([
    ['the official host reads our skills', official, ours],
    ['our host reads the official skills', ours, official],
  ])('%s', async (_, calling, serving) => {
    const skills = await serving.SkillsExtension.load(serving.memorySkillFiles(FILES));
    const handler = serving.createMcpHandler(() => new serving.McpServer(INFO, { extensions: [skills] }));
    const client = new calling.Client(INFO, { versionNegotiation: { mode } });
    const fetch = (url, init) => handler.fetch(new Request(url, init));
    await client.connect(new calling.StreamableHTTPClientTransport(new URL('http://127.0.0.1/mcp'), { fetch }));
    onTestFinished(() => client.close().then(() => handler.close()));

    const host = new calling.SkillsClient(client);
    const [tea] = (await host.list()).skills;
    expect((await host.get(tea.uri)).skill).toEqual(tea);
    expect((await host.read(tea)).body).toBe('Body');
    expect((await host.read(tea, 'notes/thé vert.md')).text).toBe('Green');
    expect([...(await host.read(tea, 'logo.png')).bytes]).toEqual([0xff, 0]);
    const { resources } = await host.readDirectory('skill://tea');
    expect(resources.map(({ uri }) => uri.split('/').at(-1)).sort()).toEqual(['SKILL.md', 'logo.png', 'notes']);
  });
});
