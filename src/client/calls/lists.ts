import { result as anyResult, prompt, resource, resourceTemplate, tool } from '../../core/builders.js';
import { capabilityFor } from '../../protocol/capabilities.js';
import { toError } from '../../protocol/errors.js';
import { headerParameters } from '../../protocol/headers.js';
import { LIMITS } from '../../protocol/limits.js';
import { readResult, wireIssues } from '../../protocol/messages/check.js';
import { keepDigits } from '../../protocol/messages/json.js';
import type { ResultTypeMap } from '../../protocol/messages/methods.js';
import { repairWire, validOrRepaired } from '../../protocol/messages/repair.js';
import { gatherPages, type ListPage } from '../../protocol/pagination.js';
import { abortError, withDeadline } from '../../protocol/rpc/connection.js';
import type { Tool } from '../../protocol/types.js';
import { LruMap } from '../../util/lru.js';
import { isRecord } from '../../util/record.js';
import type { ResponseCache } from '../cache/cache.js';
import type { ClientConnection } from '../connection/connection.js';
import type { CacheableRequestOptions } from '../options.js';
import { unsupportedResult } from './call.js';

const KINDS = {
  'tools/list': { key: 'tools', schema: tool },
  'prompts/list': { key: 'prompts', schema: prompt },
  'resources/list': { key: 'resources', schema: resource },
  'resources/templates/list': { key: 'resourceTemplates', schema: resourceTemplate },
} as const;

type ListMethod = keyof typeof KINDS;
type Params = Record<string, unknown> | undefined;

const MAX_TOOLS = 100_000;

/** Fetches a server's lists through the cache, and remembers the definitions of the tools that were listed. */
export class Lists {
  readonly tools = new LruMap<string, Tool>(MAX_TOOLS);
  readonly #connection: ClientConnection;
  readonly #cache: ResponseCache;
  /** Counts changes of the tools, so that a list that was in flight during one is not remembered. */
  #toolChanges = 0;

  constructor(connection: ClientConnection, cache: ResponseCache) {
    this.#connection = connection;
    this.#cache = cache;
  }

  /** The whole of a list or, given a cursor, one page of it. */
  async fetch<M extends ListMethod>(
    method: M,
    params: Params,
    given: CacheableRequestOptions,
  ): Promise<ResultTypeMap[M]> {
    const connection = this.#connection;
    const { key } = KINDS[method];
    const options = withDeadline(given);
    if (options.signal?.aborted) throw abortError(options.signal);
    if (!connection.server) await connection.whenNegotiated(options);
    const capabilities = connection.server?.capabilities;
    const isOffered = !capabilities || capabilities[capabilityFor(method) ?? 'tools'];
    const settings = connection.config.options;
    if (!isOffered && !settings.enforceStrictCapabilities) return { [key]: [] } as unknown as ResultTypeMap[M];

    const isWhole = params?.cursor === undefined;
    const toolChanges = this.#toolChanges;
    const fetchPage = (position?: object): Promise<ListPage> =>
      this.#fetchPage(method, position ? { ...params, ...position } : params, options);
    const result = await this.#cache.getOrLoad({ method, params }, options, () =>
      isWhole ? gatherPages(method, key, settings, fetchPage) : fetchPage(),
    );
    if (method === 'tools/list' && toolChanges === this.#toolChanges) {
      if (isWhole) this.tools.clear();
      for (const each of result.tools as Tool[]) this.tools.set(each.name, each);
    }
    return result as ResultTypeMap[M];
  }

  invalidate(name: 'tools' | 'prompts' | 'resources'): void {
    this.#cache.evict(`${name}/list`);
    if (name === 'resources') this.#cache.evict('resources/templates/list');
    if (name !== 'tools') return;
    this.#toolChanges++;
    this.tools.clear();
  }

  /** Fetches one page. An invalid item is dropped with a warning, so that the rest still load. */
  async #fetchPage(method: ListMethod, params: Params, options: CacheableRequestOptions): Promise<ListPage> {
    const { app, options: settings } = this.#connection.config;
    const { key, schema } = KINDS[method];
    const page = await app.request({ method, params }, anyResult(), options);
    if (page.resultType !== undefined) throw unsupportedResult(method, page);
    const items = page[key];
    if (!Array.isArray(items)) return readResult(method, page) as ListPage;

    let warnings = 0;
    const usable = items.flatMap((listed) => {
      const valid = validOrRepaired<object>(schema, listed);
      const item = valid ?? withInputType(repairWire(schema, listed));
      const problem = (!valid && wireIssues(schema, item)) || this.#headerProblemOf(method, item);
      if (problem && warnings++ < LIMITS.reportedIssues) {
        const name = JSON.stringify(String(Object(item).name).slice(0, 200));
        (settings.logger ?? console).warn?.(`mcpwire: ${name} is left out of ${method}: ${problem}`);
      }
      return problem ? [] : [item];
    });
    const frame = readResult(method, { ...page, [key]: [] }) as ListPage;
    return { ...frame, [key]: usable };
  }

  #headerProblemOf(method: ListMethod, item: object): string | undefined {
    if (method !== 'tools/list' || !this.#connection.isModernHttp) return undefined;
    try {
      headerParameters((item as Tool).inputSchema);
      return undefined;
    } catch (error) {
      return toError(error).message;
    }
  }
}

/** Adds `type: 'object'` to an input schema without a type. Some servers omit it for a tool with no arguments. */
function withInputType<Item>(item: Item): Item {
  const { inputSchema } = Object(item);
  if (!isRecord(inputSchema) || (inputSchema.type ?? null) !== null) return item;
  return keepDigits({ ...item, inputSchema: { ...inputSchema, type: 'object' } }, item);
}
