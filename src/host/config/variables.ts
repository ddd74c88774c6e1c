import { homedir } from 'node:os';
import { basename, sep } from 'node:path';
import type { Node } from 'jsonc-parser';
import { orUndefined } from '../../util/maybe-promise.js';
import { isGeminiFile } from './settings.js';
import type { ConfigSource, Members } from './source.js';

/** Matches a default, which may itself hold variables, nested up to `levels` deep. */
function defaultPattern(levels: number): string {
  return levels === 0 ? '[^}]*' : String.raw`(?:\$\{${defaultPattern(levels - 1)}\}|(?!\$\{)[^}])*`;
}

const VARIABLE = RegExp(
  String.raw`\$\{(?:(env|input|command|config|workspaceFolder):(?!-))?([^}:%#]+)(?::-(${defaultPattern(4)}))?\}`,
  'g',
);
/** A value that is one variable without braces, or a word such as `Bearer` and then that variable. */
const BARE_VALUE = /^(?:(\w+)\s+)?\$([A-Z_][A-Z\d_]*)$/;

/** Reads the text values of one server's entry, and fills in their variables. */
export class Variables {
  /** What the entry's `env` and `envFile` have defined so far. */
  readonly own: Record<string, string> = Object.create(null);
  readonly #source: ConfigSource;
  readonly #env: NodeJS.ProcessEnv;
  readonly #editor: Record<string, string>;
  /** The values of `env` that are not expanded yet. */
  #pending: Members = new Map();
  /** The names whose values are being expanded, the innermost last. */
  readonly #expanding: string[] = [];

  constructor(source: ConfigSource, env: NodeJS.ProcessEnv, workspaceFolder: string) {
    this.#source = source;
    this.#env = env;
    const workspaceFolderBasename = basename(workspaceFolder);
    this.#editor = { workspaceFolder, workspaceFolderBasename, userHome: homedir(), pathSeparator: sep, '/': sep };
  }

  /** Looks up a variable in the process's environment, ignoring the entry's own. */
  outer(name: string): string | undefined {
    return Object.hasOwn(this.#env, name) ? this.#env[name] : undefined;
  }

  /** Expands the values of an entry's `env` into `own`. They may use each other, in any order. */
  define(settings: Members): void {
    this.#pending = new Map(settings);
    for (const name of settings.keys()) this.#ownValue(name);
  }

  /** Expands a value of `env` or a header. Here Gemini CLI's bare `$VAR` also works in other hosts' JSON files. */
  setting(node: Node): string {
    const written = this.#source.string(node);
    const [, word = '', name] = BARE_VALUE.exec(written) ?? [];
    const isVariable = name && !this.#source.isToml && (isGeminiFile(this.#source.file) || this.#has(name));
    return this.text(node, isVariable ? `${word && `${word} `}\${${name}}` : written);
  }

  text(node: Node, written: string = this.#source.string(node)): string {
    // Codex does not expand variables.
    if (this.#source.isToml) return written;
    const braced = (whole: string, name: string): string => (this.#has(name) ? `\${${name}}` : whole);
    const text = isGeminiFile(this.#source.file) ? written.replace(/\$(\w+)/g, braced) : written;
    return text.replace(VARIABLE, (whole, kind: string | undefined, name: string, fallback: string | undefined) => {
      if (kind && kind !== 'env') {
        this.#source.fail(node, `Only VS Code can fill in ${whole}. Write \${env:NAME} in its place, and set NAME`);
      }
      if (!kind && Object.hasOwn(this.#editor, name)) return String(this.#editor[name]);
      // Fall back to the environment, as for `"PATH": "${PATH}:/opt"`, where the entry has no PATH of its own yet.
      const outer = this.outer(name);
      const own = (): string | undefined => this.#ownValue(name, (outer ?? fallback ?? this.own[name]) !== undefined);
      const value = kind ? (outer ?? own()) : (own() ?? outer);
      const missing = `The environment variable ${name} is not set. Set it, or write \${${name}:-default}`;
      if (!value && fallback !== undefined) return this.text(node, fallback);
      return value ?? this.#source.fail(node, missing);
    });
  }

  list(node: Node | undefined): string[] | undefined {
    return node && this.#source.items(node).map((item) => this.text(item));
  }

  /** With `hasSubstitute`, a value that cannot be expanded yet, as in a cycle, is left for its own turn in `define`. */
  #ownValue(name: string, hasSubstitute = false): string | undefined {
    const node = this.#pendingValue(name);
    if (!node) return this.own[name];
    if (this.#expanding.includes(name)) {
      const names = this.#expanding.slice(this.#expanding.indexOf(name)).join(' and ');
      this.#source.fail(node, `${names} refer to each other. Write \${env:NAME} for a value from the environment`);
    }
    const depth = this.#expanding.push(name) - 1;
    const value = hasSubstitute ? orUndefined(() => this.setting(node)) : this.setting(node);
    this.#expanding.length = depth;
    if (value === undefined) return this.own[name];
    this.#pending.delete(name);
    this.own[name] = value;
    return value;
  }

  /** A value does not see itself, so that it can extend the variable that it replaces. */
  #pendingValue(name: string): Node | undefined {
    return name === this.#expanding.at(-1) ? undefined : this.#pending.get(name);
  }

  #has(name: string): boolean {
    return (this.#pendingValue(name) ?? this.own[name] ?? this.outer(name)) !== undefined;
  }
}
