import { paginatedRequestParams } from '../../core/base.js';
import * as wire from '../../core/ext/skill-builders.js';
import type { Skill } from '../../core/ext/skills.js';
import { INVALID_PARAMS, ProtocolError, ResourceNotFoundError } from '../../protocol/errors.js';
import type { ReadResourceResult, Result } from '../../protocol/types.js';
import type { Server, ServerContext, ServerExtension, ServerExtensionContext } from '../../server/index.js';
import { fixedProvider, providedResource, ResourceTemplate } from '../../server/index.js';
import { toBase64 } from '../../util/bytes.js';
import { DEFAULT_BASE_URI } from './entry.js';
import { findSkillError, normalizeUri } from './format.js';
import { reportProblems, scan } from './scan.js';
import { Snapshot } from './snapshot.js';
import type { SkillCatalogChanges, SkillCatalogOptions, SkillFiles, SkillSourceOptions } from './types.js';

/**
 * Serves the skills of a source. One instance may serve many servers.
 *
 * @example
 * const server = new McpServer(info, { extensions: [new SkillsExtension({ source })] });
 */
export class SkillsExtension implements ServerExtension {
  readonly id = wire.SKILLS_EXTENSION_ID;
  readonly #options: SkillSourceOptions;

  /** The skills of a storage, such as `memorySkillFiles` or `nodeSkillFiles`. */
  static load(files: SkillFiles, options?: SkillCatalogOptions): Promise<SkillCatalog> {
    return SkillCatalog.load(files, options);
  }

  constructor(options: SkillSourceOptions) {
    this.#options = options;
  }

  setup({ mcp, capability, setRequestHandler }: ServerExtensionContext): void {
    const { source, cacheHint, baseUri = DEFAULT_BASE_URI } = this.#options;
    const template = new ResourceTemplate(`${baseUri}{+path}`, {
      list: async (ctx) => ({ resources: (await source.listResources?.(ctx)) ?? [] }),
    });
    const files = providedResource('skills', template, { cacheHint }, (url, _, ctx) => this.#read(url.href, ctx));
    mcp.addProvider({ name: 'skills', ...fixedProvider({ resources: [files] }) });

    setRequestHandler(wire.SKILLS_LIST_METHOD, { params: paginatedRequestParams() }, async ({ cursor }, ctx) => {
      const { skills, nextCursor } = await source.list({ cursor }, ctx);
      return this.#withCacheHint({ skills: skills.filter((skill) => this.#checkSkill(skill)), nextCursor }, ctx);
    });
    setRequestHandler(wire.SKILLS_GET_METHOD, { params: wire.getSkillParams() }, async ({ uri }, ctx) => {
      const skill = this.#mayServe(uri) && (await source.get(new URL(uri).href, ctx));
      if (!skill || !this.#checkSkill(skill)) throw notServed('skill', uri);
      return this.#withCacheHint({ skill }, ctx);
    });

    if (!source.readDirectory) return;
    capability({ directoryRead: true });
    const schemas = { params: wire.readDirectoryParams() };
    setRequestHandler(wire.RESOURCES_DIRECTORY_READ_METHOD, schemas, async ({ uri, cursor }, ctx) => {
      const page = this.#mayServe(uri) && (await source.readDirectory?.(new URL(uri).href, { cursor }, ctx));
      if (!page) throw notServed('directory', uri);
      return this.#withCacheHint(page, ctx);
    });
  }

  async #read(uri: string, ctx: ServerContext): Promise<ReadResourceResult> {
    const file = this.#mayServe(uri) && (await this.#options.source.read(uri, ctx));
    if (!file) throw new ResourceNotFoundError(uri);
    const content = 'text' in file ? { text: file.text } : { blob: toBase64(file.bytes) };
    return { contents: [{ uri, mimeType: file.mimeType, ...content }] };
  }

  /** Whether a URI is valid and under `baseUri`. This keeps path traversal from a source that maps URIs to files. */
  #mayServe(uri: string): boolean {
    return normalizeUri(uri) !== undefined && new URL(uri).href.startsWith(this.#options.baseUri ?? DEFAULT_BASE_URI);
  }

  /** Reports an invalid skill, and returns whether it may be served. */
  #checkSkill(skill: Skill): boolean {
    // A scan has checked its entries already.
    const message = this.#options.source instanceof Snapshot ? undefined : findSkillError(skill);
    if (message) reportProblems([{ path: String(skill?.uri), message }], this.#options);
    return !message;
  }

  #withCacheHint(result: Result, ctx: ServerContext): Result {
    const { ttlMs = 0, cacheScope = 'private' } = this.#options.cacheHint ?? {};
    return ctx.client.era === 'modern' ? { ...result, ttlMs, cacheScope } : result;
  }
}

/** The skills of a storage, as of the last `reload()`. */
export class SkillCatalog extends SkillsExtension {
  readonly #snapshot: Snapshot;
  readonly #scan: () => Promise<Skill[]>;
  // The servers to notify. Weak, since a factory makes one per request. A connection holds Server, not McpServer.
  readonly #servers = new Set<WeakRef<Server>>();
  readonly #collected = new FinalizationRegistry<WeakRef<Server>>((gone) => this.#servers.delete(gone));
  #scansStarted = 0;
  #servedScan = 0;

  static override async load(files: SkillFiles, options: SkillCatalogOptions = {}): Promise<SkillCatalog> {
    const { prefix, pageSize = 1 } = options;
    if (!(pageSize >= 1 && Math.floor(pageSize) === pageSize)) throw new RangeError('pageSize must be 1 or more');
    const catalog = new SkillCatalog(files, { ...options, prefix: prefix?.split('/').filter(Boolean).join('/') });
    await catalog.reload();
    return catalog;
  }

  private constructor(files: SkillFiles, options: SkillCatalogOptions) {
    const source = new Snapshot(files, options);
    super({ ...options, source });
    this.#snapshot = source;
    this.#scan = () => scan(files, options);
  }

  /** A copy of the entries that are served, sorted by URI. */
  get entries(): readonly Skill[] {
    return structuredClone(this.#snapshot.skills);
  }

  override setup(ctx: ServerExtensionContext): void {
    super.setup(ctx);
    const server = new WeakRef(ctx.mcp.server);
    this.#servers.add(server);
    this.#collected.register(ctx.mcp.server, server);
  }

  /** Scans the storage again, and tells clients if the list changed. If it fails, the old skills are still served. */
  async reload(): Promise<SkillCatalogChanges> {
    // Let scans overlap, and keep the newest. On Cloudflare Workers, one whose request has ended never finishes.
    const scan = ++this.#scansStarted;
    const skills = await this.#scan();
    if (scan < this.#servedScan) return { added: [], removed: [], changed: [], listChanged: false };
    this.#servedScan = scan;
    return this.#swapIn(skills);
  }

  #swapIn(skills: Skill[]): SkillCatalogChanges {
    const snapshot = this.#snapshot;
    const before = new Map(snapshot.skills.map((skill) => [skill.uri, JSON.stringify(skill)]));
    const listed = JSON.stringify(snapshot.listResources());
    snapshot.replace(skills);
    const listChanged = listed !== JSON.stringify(snapshot.listResources());
    if (listChanged) for (const server of this.#servers) void server.deref()?.sendResourceListChanged();
    const differing = skills.filter((skill) => before.get(skill.uri) !== JSON.stringify(skill)).map(({ uri }) => uri);
    return {
      added: differing.filter((uri) => !before.has(uri)),
      removed: [...before.keys()].filter((uri) => !snapshot.get(uri)),
      changed: differing.filter((uri) => before.has(uri)),
      listChanged,
    };
  }
}

function notServed(kind: string, uri: string): ProtocolError {
  return new ProtocolError(INVALID_PARAMS, `No ${kind} is served at ${uri.slice(0, 200)}`);
}
