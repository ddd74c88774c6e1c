import { parseOwnJson } from '../../protocol/messages/json.js';
import { serializedItems } from '../../protocol/messages/serialize.js';
import type { Tool } from '../../protocol/types.js';
import { LruMap } from '../../util/lru.js';
import type { ServerContext } from '../context.js';
import type { ServerCore } from '../request/server-core.js';
import { listAllPages } from './proxy.js';

/** Parsed lists by their JSON, so that an unchanged list stays the same array. */
const parsedLists = /* @__PURE__ */ new LruMap<string, readonly Tool[]>(16);

/** The tools that a caller's own `tools/list` would give, after guards and middleware. */
export async function listToolsAs(server: ServerCore, ctx: ServerContext): Promise<readonly Tool[]> {
  const { id, _meta } = ctx.mcpReq;
  const params = { _meta: _meta && { ..._meta, progressToken: undefined } };
  const first = await server.run({ jsonrpc: '2.0', id, method: 'tools/list', params }, ctx);
  const json = first.nextCursor ? undefined : serializedItems(first);
  if (json === undefined) {
    return (await listAllPages('tools', ctx, (page) =>
      page.params?.cursor === undefined ? first : server.run(page, ctx),
    )) as Tool[];
  }
  const tools = parsedLists.get(json) ?? parseOwnJson(json);
  parsedLists.set(json, tools);
  return tools;
}
