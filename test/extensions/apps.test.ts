import * as official from '@modelcontextprotocol/ext-apps/server';
import { McpServer } from 'mcpwire/server';
import * as ours from 'mcpwire/server/ext/apps';
import { testClient } from 'mcpwire/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import { INFO } from './support.js';

const resourceUri = 'ui://clock/face.html';
const mimeType = 'text/html;profile=mcp-app';

describe.each([
  ['ext-apps', official],
  ['mcpwire', ours],
])('an app made with the helpers of %s', (_, apps) => {
  it.each(['modern', 'legacy'])('serves its page to a %s host', async (era) => {
    const server = new McpServer(INFO);
    const config = { inputSchema: z.object({ zone: z.string() }), _meta: { ui: { resourceUri }, own: 1 } };
    apps.registerAppTool(server, 'time', config, ({ zone }, ctx) => ({
      content: [{ type: 'text', text: `${zone} as ${apps.getUiCapability(ctx.client.capabilities).mimeTypes}` }],
    }));
    apps.registerAppTool(server, 'older', { _meta: { [apps.RESOURCE_URI_META_KEY]: resourceUri } }, () => 'Noon');
    apps.registerAppTool(server, 'tick', { _meta: { ui: { visibility: ['app'] } } }, () => 'Tock');
    apps.registerAppResource(server, 'face', resourceUri, { _meta: { ui: { prefersBorder: true } } }, (uri) => ({
      contents: [{ uri: uri.href, mimeType: apps.RESOURCE_MIME_TYPE, text: '<p>Noon' }],
    }));
    const capabilities = { extensions: { [apps.EXTENSION_ID]: { mimeTypes: [mimeType] } } };
    const host = await testClient(server, { era, capabilities });
    onTestFinished(() => host.close());

    const linked = { ui: { resourceUri }, 'ui/resourceUri': resourceUri };
    expect((await host.listTools()).tools.map(({ _meta }) => _meta)).toEqual([
      { ...linked, own: 1 },
      linked,
      { ui: { visibility: ['app'] } },
    ]);
    expect((await host.listResources()).resources).toEqual([
      { name: 'face', uri: resourceUri, mimeType, _meta: { ui: { prefersBorder: true } } },
    ]);
    expect((await host.readResource({ uri: resourceUri })).contents).toEqual([
      { uri: resourceUri, mimeType, text: '<p>Noon' },
    ]);
    const { content } = await host.callTool({ name: 'time', arguments: { zone: 'UTC' } });
    expect(content).toEqual([{ type: 'text', text: `UTC as ${mimeType}` }]);
  });
});
