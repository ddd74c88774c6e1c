import type { CacheableRequestOptions, CacheHint, Client, RequestOptions } from '../../client/index.js';
import * as wire from '../../core/ext/skill-builders.js';
import type { DirectoryResource, Skill } from '../../core/ext/skills.js';
import { LIMITS } from '../../protocol/limits.js';
import { invalidResult, readWire } from '../../protocol/messages/check.js';
import { gatherPages, type ListPage } from '../../protocol/pagination.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import { type FrontmatterParser, findSkillError, normalizeUri } from './format.js';
import { locate, type SkillFile, SkillVerificationError, verify } from './verify.js';

export * from './public.js';
export { type SkillFile, SkillVerificationError, type SkillVerificationReason } from './verify.js';

export interface SkillsClientOptions {
  /** Reads the YAML of a SKILL.md, in place of the `yaml` package. */
  parseFrontmatter?: FrontmatterParser;
  /** Makes `list` return invalid entries in `invalid`, in place of throwing. */
  skipInvalid?: boolean;
}

export interface InvalidSkillEntry {
  index: number;
  uri?: string;
  reason: string;
}

export interface SkillListing extends CacheHint {
  skills: Skill[];
  invalid: InvalidSkillEntry[];
  /** Set only where `list` was given a cursor. */
  nextCursor?: string;
}

type Page = ListPage & { items: unknown[] };

/**
 * Lists and reads a server's skills, and verifies each file. Asking the user's approval is up to the host.
 * @example
 * const { skills } = await new SkillsClient(client).list();
 */
export class SkillsClient {
  readonly #client: Client;
  readonly #options: SkillsClientOptions;

  constructor(client: Client, options: SkillsClientOptions = {}) {
    this.#client = client;
    this.#options = options;
  }

  /** Whether the server offers skills. False before the client connects. */
  get supported(): boolean {
    return wire.skillsCapabilityOf(this.#client.getServerCapabilities()) !== undefined;
  }

  /** Whether the server supports `readDirectory`. */
  get directoryRead(): boolean {
    return wire.skillsCapabilityOf(this.#client.getServerCapabilities())?.directoryRead === true;
  }

  /** Gathers every page unless it is given a cursor, and fetches no file. A server without skills lists none. */
  async list({ cursor }: { cursor?: string } = {}, options?: RequestOptions): Promise<SkillListing> {
    if (this.#client.transport && !this.supported) return { skills: [], invalid: [] };
    const method = wire.SKILLS_LIST_METHOD;
    const { items, ...rest } = await (cursor === undefined
      ? this.#pages(method, 'skills', {}, options)
      : this.#page(method, 'skills', { cursor }, options));
    const { skills, invalid } = partitionEntries(items);
    if (invalid.length === 0 || this.#options.skipInvalid) return { ...rest, skills, invalid };
    const named = invalid.slice(0, LIMITS.reportedIssues).map(({ index, uri, reason }) => `${uri ?? index}: ${reason}`);
    throw invalidResult(method)(`${named.join('; ')} (skipInvalid lists the other skills)`);
  }

  /** The current entry of a skill, listed or not, by the URI of its SKILL.md. */
  async get(uri: string, options?: RequestOptions): Promise<CacheHint & { skill: Skill }> {
    const method = wire.SKILLS_GET_METHOD;
    this.#require(this.supported, method);
    const request = { method, params: { uri } };
    const { skill, ttlMs, cacheScope } = await this.#client.request(request, wire.getSkillResult(), options);
    const problem =
      normalizeUri(skill.uri) === normalizeUri(uri) ? findSkillError(skill) : `it is ${skill.uri}, not ${uri}`;
    if (problem) throw invalidResult(method)(problem);
    return { skill, ttlMs, cacheScope };
  }

  /** Reads a file by its path in the skill's folder, SKILL.md by default, or throws a `SkillVerificationError`. */
  async read(skill: Skill, ref: string = skill.uri, options: CacheableRequestOptions = {}): Promise<SkillFile> {
    const problem = findSkillError(skill);
    if (problem) throw new TypeError(`Invalid skill: ${problem}`);
    const expected = locate(skill, ref);
    const result = await this.#client.readResource({ uri: expected.uri }, options);
    return verify(skill, expected, result, this.#options.parseFrontmatter).catch((error) => {
      // Retry once without the cache, since a cached copy may be older than the entry.
      const ttlMs = Number(result.ttlMs ?? this.#client.getOptions().defaultCacheTtlMs);
      const mayBeStale = ttlMs > 0 && (options.cacheMode ?? 'use') === 'use';
      if (!(mayBeStale && error instanceof SkillVerificationError)) throw error;
      return this.read(skill, ref, { ...options, cacheMode: 'refresh' });
    });
  }

  /** Lists a folder as it is now. To `read` a file that was added since, `get` the skill again first. */
  async readDirectory(uri: string, options?: RequestOptions): Promise<CacheHint & { resources: DirectoryResource[] }> {
    const method = wire.RESOURCES_DIRECTORY_READ_METHOD;
    this.#require(this.directoryRead, method);
    const { items, ...hint } = await this.#pages(method, 'resources', { uri }, options);
    return readWire(wire.readDirectoryResult, { ...hint, resources: items }, invalidResult(method));
  }

  #require(isOffered: boolean, method: string): void {
    if (isOffered || !this.#client.transport) return;
    throw new SdkError(SdkErrorCode.CapabilityNotSupported, `The server does not support ${method}`);
  }

  async #page(method: string, key: string, params: Record<string, unknown>, options?: RequestOptions): Promise<Page> {
    const page = await this.#client.request({ method, params }, wire.cacheablePage(), options);
    const { [key]: items, ttlMs, cacheScope, nextCursor } = page;
    if (!Array.isArray(items)) throw invalidResult(method)(`${key} is not a list`);
    return { items, ttlMs, cacheScope, nextCursor };
  }

  #pages(method: string, key: string, params: Record<string, unknown>, options?: RequestOptions): Promise<Page> {
    return gatherPages(method, 'items', this.#client.getOptions(), (position) =>
      this.#page(method, key, { ...params, ...position }, options),
    ) as Promise<Page>;
  }
}

/** Splits a listing into valid and invalid entries. Two with one URI are both invalid, since either may be meant. */
function partitionEntries(entries: unknown[]): Pick<SkillListing, 'skills' | 'invalid'> {
  const uris = entries.map((entry) => (typeof Object(entry).uri === 'string' ? Object(entry).uri : undefined));
  const counts = new Map<string | undefined, number>();
  for (const key of uris.map(normalizeUri)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const skills: Skill[] = [];
  const invalid: InvalidSkillEntry[] = [];
  for (const [index, entry] of entries.entries()) {
    const uri = uris[index];
    const reason = findSkillError(entry) ?? (counts.get(normalizeUri(uri)) === 1 ? undefined : 'it is listed twice');
    if (reason) invalid.push({ index, uri, reason });
    else skills.push(entry as Skill);
  }
  return { skills, invalid };
}
