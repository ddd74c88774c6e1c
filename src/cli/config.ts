// Reads the server lists of Claude Desktop, Claude Code, Cursor and VS Code.
import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, resolve, sep } from 'node:path';
import { parseEnv } from 'node:util';
import type { Node } from 'jsonc-parser';
import type { CommandEntry, MountOptions, UpstreamEntry, UrlEntry } from '../gateway/types.js';
import { fromUtf8 } from '../protocol/bytes.js';
import { cannotRead, usageError } from './command-line.js';
import { JsonSource, NOT_UTF8 } from './json-syntax.js';
import { isUrl, isValidHeader } from './target.js';

type Members = Map<string, Node>;

const TYPES = new Map<string, UpstreamEntry['type']>([
  ['stdio', 'stdio'],
  ['http', 'http'],
  ['streamablehttp', 'http'],
  ['sse', 'sse'],
  ['ws', 'ws'],
  ['websocket', 'ws'],
]);
const VARIABLE = /\$\{(?:(env|input|command|config|workspaceFolder):(?!-))?([^}:%#]+)(?::-([^}]*))?\}/g;

/** The enabled servers of a file, by name. An error names the file, the line and the cause. */
export function readConfig(file: string, env: NodeJS.ProcessEnv = process.env): Record<string, UpstreamEntry> {
  return new ConfigFile(file, env).servers();
}

function readText(file: string): string {
  try {
    const bytes = readFileSync(file);
    if (!isUtf8(bytes) || bytes.includes(0)) throw new Error(NOT_UTF8);
    return fromUtf8(bytes);
  } catch (error) {
    throw cannotRead(file, error);
  }
}

function valuesAt(object: Node | undefined, key: string): Node[] {
  const members = object?.type === 'object' ? (object.children ?? []) : [];
  return members.flatMap(({ children: [name, value] = [] }) => (name?.value === key && value ? [value] : []));
}

class ConfigFile {
  readonly #file: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #text: string;
  readonly #source: JsonSource;
  readonly #workspace: string;
  /** An editor starts the servers of a workspace in its folder. */
  readonly #cwd: string | undefined;

  constructor(file: string, env: NodeJS.ProcessEnv) {
    this.#file = file;
    this.#env = env;
    this.#text = readText(file);
    this.#source = new JsonSource(this.#text, { allowTrailingComma: true, allowEmptyContent: true });
    const folder = dirname(resolve(file));
    if (/^\.(vscode|cursor)$/.test(basename(folder))) {
      this.#cwd = dirname(folder) === homedir() ? process.cwd() : dirname(folder);
    }
    this.#workspace = this.#cwd ?? folder;
  }

  servers(): Record<string, UpstreamEntry> {
    const { root, mistake } = this.#source;
    if (mistake) this.#fail(mistake, `This is not valid JSON: ${mistake.cause}`);
    const lists = ['mcpServers', 'servers', 'mcp.servers'].flatMap((key) => valuesAt(root, key));
    lists.push(...valuesAt(root, 'mcp').flatMap((section) => valuesAt(section, 'servers')));
    const servers = [...this.#members(...lists)].flatMap(([name, node]) => {
      const members = this.#members(node);
      if (this.#boolean(members.get('disabled')) || this.#boolean(members.get('enabled')) === false) return [];
      const entry = { ...this.#entry(node, members), ...this.#mountOptions(members) };
      return this.#isThisGateway(entry) ? [] : [[name, entry] as const];
    });
    if (servers.length > 0) return Object.fromEntries(servers);
    return this.#fail(lists[0] ?? { offset: 0 }, 'No server is listed and enabled under "mcpServers" or "servers"');
  }

  /** A host's file may list the very gateway that reads it, which would start itself without end. */
  #isThisGateway(entry: UpstreamEntry): boolean {
    if (!('command' in entry) || !entry.args?.includes('gateway')) return false;
    return entry.args.some((arg) => resolve(entry.cwd ?? '', arg) === resolve(this.#file));
  }

  #entry(node: Node, members: Members): UpstreamEntry {
    const [command, url, typeNode] = [members.get('command'), members.get('url'), members.get('type')];
    const address = url ?? members.get('serverUrl');
    const type = typeNode && TYPES.get(this.#string(typeNode).toLowerCase().replace(/[-_]/g, ''));
    if (typeNode && !type) this.#expected(typeNode, '"stdio", "http", "sse" or "ws"');
    if (command && (type ? type === 'stdio' : !address)) return this.#commandEntry(command, members);
    if (address && type !== 'stdio' && (type || !command)) return this.#urlEntry(address, type, members);
    const needs = type === 'stdio' ? 'a "command"' : 'a "url"';
    return this.#fail(node, `${this.#nameOf(node)} needs ${type ? needs : 'either a "command" or a "url"'}`);
  }

  #commandEntry(node: Node, members: Members): CommandEntry {
    const [cwd, envFile] = [members.get('cwd'), members.get('envFile')];
    const args = this.#strings(members.get('args'));
    // Cursor takes a whole command line here. A path with a space in it is no such line.
    const isLine = !args?.length && /^[\w.-]+ /.test(node.value);
    const words = isLine ? String(node.value).match(/(?:\$\{.*?\}|"[^"]*"|'[^']*'|\S)+/g) : undefined;
    const unquoted = words?.map((word) => this.#string(node, word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2')));
    const [command, ...moreArgs] = unquoted ?? [this.#path(node)];
    if (!command) this.#expected(node, 'the name or path of a program');
    return {
      command,
      args: [...moreArgs, ...(args ?? [])],
      env: { ...(envFile && this.#envFile(envFile)), ...this.#record(members.get('env')) },
      cwd: cwd ? resolve(this.#workspace, this.#path(cwd)) : this.#cwd,
    };
  }

  #envFile(node: Node): Record<string, string> {
    const file = resolve(this.#workspace, this.#path(node));
    try {
      return parseEnv(readText(file)) as Record<string, string>;
    } catch (error) {
      return this.#fail(node, (error as Error).message);
    }
  }

  #urlEntry(node: Node, type: UrlEntry['type'], members: Members): UrlEntry {
    const url = this.#string(node).trim();
    if (!isUrl(url) || !URL.canParse(url)) this.#expected(node, 'a URL that starts with http:// or https://');
    for (const [name, value] of this.#members(members.get('headers'))) {
      if (!isValidHeader(name, this.#string(value))) this.#expected(value, 'an HTTP header: plain text on one line');
    }
    return { url, type, headers: this.#record(members.get('headers')) };
  }

  #mountOptions(members: Members): MountOptions {
    const prefix = members.get('prefix');
    const deny = ['deny', 'disabledTools'].flatMap((key) => this.#strings(members.get(key)) ?? []);
    const allow = this.#strings(members.get('allow'));
    const isolate = this.#boolean(members.get('isolate'));
    return { prefix: prefix && this.#string(prefix), allow, deny: deny.length > 0 ? deny : undefined, isolate };
  }

  /** A member that is null counts as absent. */
  #members(...objects: (Node | undefined)[]): Members {
    const members: Members = new Map();
    for (const object of objects) {
      if (object && object.type !== 'object') this.#expected(object, 'an object in { }');
      for (const { children: [key, value] = [] } of object?.children ?? []) {
        if (!key || !value || value.type === 'null') continue;
        const first = members.get(key.value);
        if (first) this.#fail(key, `"${key.value}" is already on line ${this.#source.lineOf(first)}`);
        members.set(key.value, value);
      }
    }
    return members;
  }

  #record(node: Node | undefined): Record<string, string> {
    return Object.fromEntries([...this.#members(node)].map(([name, value]) => [name, this.#string(value)]));
  }

  #boolean(node: Node | undefined): boolean | undefined {
    if (node && node.type !== 'boolean') this.#expected(node, 'true or false');
    return node?.value;
  }

  #strings(node: Node | undefined): string[] | undefined {
    if (node && node.type !== 'array') this.#expected(node, 'a list in [ ]');
    return node?.children?.map((item) => this.#string(item));
  }

  #path(node: Node): string {
    return this.#string(node)
      .trim()
      .replace(/^~(?=$|[/\\])/, homedir);
  }

  #string(node: Node, text: string = node.value): string {
    // A number is taken as it is written, so that version 3.10 does not become 3.1.
    if (node.type === 'number' || node.type === 'boolean')
      return this.#text.slice(node.offset, node.offset + node.length);
    if (node.type !== 'string') this.#expected(node, 'text in double quotes');
    return text.replace(VARIABLE, (whole, kind: string | undefined, name: string, fallback: string | undefined) => {
      if (kind && kind !== 'env') {
        this.#fail(node, `Only VS Code can fill in ${whole}. Write \${env:NAME} in its place, and set NAME`);
      }
      const values: NodeJS.ProcessEnv = kind ? this.#env : { ...this.#env, ...this.#editorVariables() };
      const value = Object.hasOwn(values, name) ? values[name] : undefined;
      const missing = `The environment variable ${name} is not set. Set it, or write \${${name}:-default}`;
      return value || (fallback ?? value ?? this.#fail(node, missing));
    });
  }

  #editorVariables(): Record<string, string> {
    const workspaceFolder = this.#workspace;
    const workspaceFolderBasename = basename(workspaceFolder);
    return { workspaceFolder, workspaceFolderBasename, userHome: homedir(), pathSeparator: sep, '/': sep };
  }

  #nameOf({ parent }: Node): string {
    return parent?.type === 'array' ? `Each item of ${this.#nameOf(parent)}` : `"${parent?.children?.[0]?.value}"`;
  }

  #expected(node: Node, what: string): never {
    return this.#fail(node, `${this.#nameOf(node)} must be ${what}`);
  }

  #fail(place: { offset: number }, cause: string): never {
    throw usageError(`${this.#file}:${this.#source.lineOf(place)}: ${cause}.`);
  }
}
