import { DIRECTORY_MIME_TYPE } from '../../core/ext/skill-builders.js';
import type { Skill, SkillResourceEntry } from '../../core/ext/skills.js';
import { INTERNAL_ERROR, INVALID_PARAMS, ProtocolError } from '../../protocol/errors.js';
import type { Resource } from '../../protocol/types.js';
import { DEFAULT_BASE_URI } from './entry.js';
import { digestOf, normalizeUri, textOf } from './format.js';
import type { SkillCatalogOptions, SkillFiles, SkillReadResult, SkillSource } from './types.js';

const MIME_TYPES: Record<string, string> = {
  md: 'text/markdown',
  txt: 'text/plain',
  html: 'text/html',
  css: 'text/css',
  csv: 'text/csv',
  js: 'text/javascript',
  py: 'text/x-python',
  sh: 'text/x-shellscript',
  json: 'application/json',
  xml: 'application/xml',
  yaml: 'application/yaml',
  yml: 'application/yaml',
  pdf: 'application/pdf',
  png: 'image/png',
  jpg: 'image/jpeg',
  jpeg: 'image/jpeg',
  svg: 'image/svg+xml',
};

/** Serves what the latest scan found. It holds no content: each read goes to the storage, and is checked. */
export class Snapshot implements SkillSource {
  skills: Skill[] = [];
  readonly #storage: SkillFiles;
  readonly #options: SkillCatalogOptions;
  #skills = new Map<string | undefined, Skill>();
  #files = new Map<string | undefined, SkillResourceEntry>();
  #directories = new Map<string | undefined, Map<string, Resource>>();

  constructor(storage: SkillFiles, options: SkillCatalogOptions) {
    this.#storage = storage;
    this.#options = options;
  }

  replace(skills: Skill[]): void {
    const files = skills.flatMap(({ resources }) => resources as SkillResourceEntry[]);
    this.skills = skills;
    this.#skills = new Map(skills.map((skill) => [normalizeUri(skill.uri), skill]));
    this.#files = new Map(files.map((file) => [normalizeUri(file.uri), file]));
    this.#directories = new Map();
    for (const { uri, size } of files) this.#addToParent({ ...this.#describe(uri), size });
  }

  list({ cursor }: { cursor?: string }): { skills: Skill[]; nextCursor?: string } {
    const [skills, nextCursor] = this.#page(this.skills, cursor);
    return { skills, nextCursor };
  }

  get(uri: string): Skill | undefined {
    return this.#skills.get(normalizeUri(uri));
  }

  /** Reads a file and checks its digest, which also catches one replaced by a symbolic link after the scan. */
  async read(uri: string): Promise<SkillReadResult | undefined> {
    const key = normalizeUri(uri);
    const file = this.#files.get(key);
    if (!key || !file) return undefined;
    const { prefix } = this.#options;
    const bytes = await this.#storage.read(key.slice(DEFAULT_BASE_URI.length + (prefix ? prefix.length + 1 : 0)));
    if ((await digestOf(bytes)) !== file.digest) {
      throw new ProtocolError(INTERNAL_ERROR, `${file.uri} has changed, and the server has not reloaded its skills`);
    }
    const text = textOf(bytes);
    const mimeType = mimeTypeOf(key) ?? (text === undefined ? 'application/octet-stream' : 'text/plain');
    return text === undefined ? { bytes, mimeType } : { text, mimeType };
  }

  readDirectory(uri: string, params: { cursor?: string }): { resources: Resource[]; nextCursor?: string } | undefined {
    const children = this.#directories.get(normalizeUri(uri));
    if (!children) return undefined;
    const [resources, nextCursor] = this.#page([...children.values()], params.cursor);
    return { resources, nextCursor };
  }

  listResources(): Resource[] {
    return this.skills.map(({ uri }) => this.#describe(uri));
  }

  #describe(uri: string): Resource {
    const { name = nameOf(uri), description } = this.get(uri)?.frontmatter ?? {};
    return { uri, name, description, mimeType: mimeTypeOf(uri) };
  }

  /** Adds a file or folder to its parent's listing, creating the ancestors as needed. */
  #addToParent(child: Resource): void {
    const uri = child.uri.slice(0, child.uri.lastIndexOf('/'));
    if (uri.length < DEFAULT_BASE_URI.length) return;
    const known = this.#directories.get(normalizeUri(uri));
    this.#directories.set(normalizeUri(uri), (known ?? new Map()).set(child.uri, child));
    if (!known) this.#addToParent({ uri, name: nameOf(uri), mimeType: DIRECTORY_MIME_TYPE });
  }

  /** Returns a page and the next cursor. A cursor is the URI of a page's first item, so a reload skips nothing. */
  #page<Item extends { uri: string }>(items: Item[], cursor: string | undefined): [Item[], string | undefined] {
    const start = cursor ? items.findIndex(({ uri }) => uri === cursor) : 0;
    if (start < 0) throw new ProtocolError(INVALID_PARAMS, 'Invalid cursor');
    const end = start + (this.#options.pageSize ?? 100);
    return [items.slice(start, end), items[end]?.uri];
  }
}

function nameOf(uri: string): string {
  return decodeURIComponent(uri.slice(uri.lastIndexOf('/') + 1));
}

function mimeTypeOf(uri: string): string | undefined {
  const ending = uri.slice(uri.lastIndexOf('.') + 1).toLowerCase();
  return Object.hasOwn(MIME_TYPES, ending) ? MIME_TYPES[ending] : undefined;
}
