import type { Skill } from '../../core/ext/skills.js';
import type { CacheHint, Resource, ServerContext } from '../../server/index.js';
import type { MaybePromise } from '../../util/maybe-promise.js';

export interface SkillWarning {
  /** A file, folder or URI. */
  path: string;
  message: string;
}

export type SkillReadResult = ({ text: string } | { bytes: Uint8Array }) & { mimeType?: string };

/** Skills that depend on the caller, are made on demand, or are too many to load. Undefined means "not served". */
export interface SkillSource {
  list(params: { cursor?: string }, ctx: ServerContext): MaybePromise<{ skills: Skill[]; nextCursor?: string }>;
  get(uri: string, ctx: ServerContext): MaybePromise<Skill | undefined>;
  read(uri: string, ctx: ServerContext): MaybePromise<SkillReadResult | undefined>;
  /** With this, the server declares `directoryRead`. */
  readDirectory?(
    uri: string,
    params: { cursor?: string },
    ctx: ServerContext,
  ): MaybePromise<{ resources: Resource[]; nextCursor?: string } | undefined>;
  /** What `resources/list` shows. */
  listResources?(ctx: ServerContext): MaybePromise<Resource[]>;
}

export interface SkillsOptions {
  cacheHint?: CacheHint;
  /** Fail on an invalid skill, in place of leaving it out with a warning. */
  strict?: boolean;
  /** By default, warnings go to stderr. */
  onWarning?: (warning: SkillWarning) => void;
}

export interface SkillSourceOptions extends SkillsOptions {
  source: SkillSource;
  /** The start of every URI of the source. `skill://` by default. */
  baseUri?: string;
}

export interface SkillFileEntry {
  name: string;
  /** A skill that holds something `unsupported`, such as a symbolic link, is not served. */
  kind: 'file' | 'directory' | 'unsupported';
}

/** Where skills are stored. Paths are relative and use `/`; the root is `''`. */
export interface SkillFiles {
  list(dir: string): Promise<SkillFileEntry[]>;
  read(path: string): Promise<Uint8Array>;
}

export interface SkillCatalogOptions extends SkillsOptions {
  /** With `'acme'`, skills are served under `skill://acme/`. */
  prefix?: string;
  /** 100 by default. */
  pageSize?: number;
  /** The largest skill that is served. `SKILL_LIMITS` by default. */
  limits?: { files?: number; bytes?: number };
}

/** What a reload changed, by the URIs of the skills. */
export interface SkillCatalogChanges {
  added: string[];
  removed: string[];
  changed: string[];
  /** Whether `resources/list` differs. */
  listChanged: boolean;
}
