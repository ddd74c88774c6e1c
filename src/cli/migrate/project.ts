import { isUtf8 } from 'node:buffer';
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, posix, sep } from 'node:path';
import { type ParseError, parse } from 'jsonc-parser';
import { type Advice, manual, type Note, review } from './report.js';
import { Source } from './source.js';

export const DEPENDENCY_SECTIONS = ['dependencies', 'devDependencies', 'peerDependencies', 'optionalDependencies'];

export const ALIAS_FOLDER = 'mcpwire-aliases';
export const PNPM_WORKSPACE = 'pnpm-workspace.yaml';

const SOURCE = /\.[cm]?[jt]sx?$/;
const UNSUPPORTED = /\.(vue|svelte|astro)$|^(deno|import_map|tsconfig.*)\.jsonc?$/;
const TOOL_FOLDER = /^(node_modules|\.(git|hg|yarn|pnpm-store|next|nuxt|svelte-kit|turbo|cache|wrangler|venv))$/;
const OUTPUT_FOLDER = /^(dist|build|out|coverage)$/;
const OFFICIAL = /@modelcontextprotocol\/(sdk|server|client|core|node|express|hono|fastify|server-legacy)(?![\w-])/;
/** A file with no extension may be a script, as in `bin/`, but also a large binary. */
const LARGEST_SCRIPT = 2 ** 20;
const V1 = '@modelcontextprotocol/sdk';

export interface Manifest {
  file: string;
  /** The package's folder, with a closing slash; empty at the top. */
  folder: string;
  name: unknown;
  sections: Record<string, Record<string, unknown> | undefined>;
}

/** The files of the project that is being migrated, and the notes for its report. */
export class Project {
  readonly root: string;
  /** The text of each file, without its byte order mark. */
  readonly texts = new Map<string, { bom: string; text: string }>();
  readonly sources = new Map<string, Source>();
  readonly manifests: Manifest[] = [];
  readonly notes = new Map<string, Note>();
  /** Text that still mentions an official package after the migration, by file. */
  readonly leftovers: { file: string; text: string }[] = [];
  readonly #v1Folders = new Set<string>();

  constructor(root: string) {
    this.root = root;
  }

  async load(): Promise<void> {
    await this.#readFolder('');
    for (const [name, { text }] of this.texts) if (text.includes(V1)) this.#v1Folders.add(this.folderOf(name));
    for (const [name, { text }] of this.texts) {
      if (/\.(json|yaml)$/.test(name) || !(this.isV1(name) || OFFICIAL.test(text))) continue;
      try {
        this.sources.set(name, new Source(this, name, text));
      } catch (error) {
        const { message, loc } = error as Error & { loc?: { line: number } };
        this.note(name, loc?.line ?? 1, manual(`Cannot be parsed: ${message}`, 'Mend it and run again.'), text);
      }
    }
  }

  /** Whether a file may hold code written for v1, which needs more than new imports. */
  isV1(file: string): boolean {
    return [...this.#v1Folders].some((folder) => file.startsWith(folder));
  }

  /** The packages that hold a file, the outermost first. */
  manifestsOver(file: string): Manifest[] {
    const holders = this.manifests.filter(({ folder }) => file.startsWith(folder));
    return holders.sort((a, b) => a.folder.length - b.folder.length);
  }

  /** The folder of the innermost package that holds a file. */
  folderOf(file: string): string {
    return this.manifestsOver(file).at(-1)?.folder ?? '';
  }

  /** The version range of a dependency in the nearest package.json above a file that lists it. */
  rangeOf(file: string, dependency: string): unknown {
    const lists = this.manifestsOver(file).flatMap(({ sections }) => DEPENDENCY_SECTIONS.map((key) => sections[key]));
    return lists.findLast((list) => list?.[dependency] !== undefined)?.[dependency];
  }

  /** Whether a library is a listed dependency, and not one of the project's own packages. */
  isThirdParty(file: string, library: string): boolean {
    return this.rangeOf(file, library) !== undefined && !this.manifests.some(({ name }) => name === library);
  }

  /** The parsed file that a relative specifier, or the usual alias for `src/`, names. */
  resolve(from: string, specifier: string): Source | undefined {
    const isAlias = /^[@~]\//.test(specifier);
    if (!isAlias && !specifier.startsWith('.')) return undefined;
    const path = isAlias ? `${this.folderOf(from)}src${specifier.slice(1)}` : posix.join(from, '..', specifier);
    const endings = ['.ts', '.tsx', '.js', '.jsx', '.d.ts'];
    const candidates = [
      path.replace(/js(x?)$/, 'ts$1'),
      path,
      ...endings.flatMap((ending) => [path + ending, posix.join(path, `index${ending}`)]),
    ];
    return candidates.map((name) => this.sources.get(name)).find(Boolean);
  }

  /** Adds a note to the report. `leftover` is code left unchanged: the official packages it mentions stay installed. */
  note(file: string, line: number, advice: Advice, leftover?: string): void {
    this.notes.set(`${file}:${line}:${advice.problem}`, { file, line, ...advice });
    if (leftover) this.leftovers.push({ file, text: leftover });
  }

  async #readFolder(folder: string): Promise<void> {
    const entries = await readdir(join(this.root, folder), { withFileTypes: true });
    const has = (name: string): boolean => entries.some((entry) => entry.name === name);
    const isBuilt = has('package.json') && (has('src') || has('tsconfig.json'));
    for (const entry of entries.filter(({ name }) => !TOOL_FOLDER.test(name) && name !== ALIAS_FOLDER)) {
      const name = folder + entry.name;
      if (entry.isSymbolicLink()) await this.#checkLink(name);
      else if (entry.isFile()) await this.#readFile(name, entry.name);
      else if (isBuilt && OUTPUT_FOLDER.test(entry.name)) {
        this.note(name, 1, review('Skipped as build output.', 'Build again, or run the command on this folder.'));
      } else if (entry.isDirectory()) await this.#readFolder(`${name}/`);
    }
  }

  async #checkLink(name: string): Promise<void> {
    const target = await realpath(join(this.root, name)).catch(() => this.root);
    if ((target + sep).startsWith(this.root + sep)) return;
    if (!SOURCE.test(name) && !(await stat(target)).isDirectory()) return;
    this.note(name, 1, review('Skipped: it links to a place outside the project.', 'Run the command there too.'));
  }

  async #readFile(name: string, base: string): Promise<void> {
    const path = join(this.root, name);
    const isKnown = SOURCE.test(base) || UNSUPPORTED.test(base) || base === 'package.json' || base === PNPM_WORKSPACE;
    if (!isKnown && (base.includes('.') || (await stat(path)).size > LARGEST_SCRIPT)) return;
    const bytes = await readFile(path);
    const content = bytes.toString();
    if (!isKnown && !/^#!.*\bnode\b/.test(content)) return;
    const text = content.replace(/^\uFEFF/, '');
    if (!isUtf8(bytes) || content.includes('\0\n') || content.includes('\n\0')) {
      const advice = manual('Not UTF-8, so it was left alone.', 'Save it as UTF-8 and run again.');
      this.note(name, 1, advice, text.replaceAll('\0', ''));
    } else if (UNSUPPORTED.test(base)) {
      const line = text.split('\n').findIndex((each) => OFFICIAL.test(each)) + 1;
      const advice = manual('Names the official SDK in a kind of file that is not rewritten.', 'Name mcpwire here.');
      if (line > 0) this.note(name, line, advice, text);
    } else {
      this.texts.set(name, { bom: content === text ? '' : '\uFEFF', text });
      if (base === 'package.json') this.#addManifest(name, text);
    }
  }

  #addManifest(file: string, text: string): void {
    const errors: ParseError[] = [];
    const sections = parse(text, errors) ?? {};
    const folder = file.slice(0, -'package.json'.length);
    if (errors[0]) {
      const line = text.slice(0, errors[0].offset).split('\n').length;
      this.note(file, line, manual('Not valid JSON, so it was left alone.', 'Mend it, and depend on mcpwire.'));
    } else this.manifests.push({ file, folder, name: sections.name, sections });
  }
}
