import { homedir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import type { Node } from 'jsonc-parser';
import type { CommandEntry, MountOptions, OpenApiEntry, UpstreamEntry, UrlEntry } from '../../gateway/types.js';
import { type ConfigSource, type Members, readText, valuesAt } from './source.js';
import { checkLogin, isUrl, isValidHeader, type LoginSettings, type Target, type UrlTarget } from './target.js';
import { Variables } from './variables.js';

const TYPES = new Map<string, UpstreamEntry['type']>([
  ['stdio', 'stdio'],
  ['local', 'stdio'],
  ['http', 'http'],
  ['streamablehttp', 'http'],
  ['sse', 'sse'],
  ['ws', 'ws'],
  ['websocket', 'ws'],
]);

export type ConfigEntry = Target | OpenApiEntry;

/** Reads one server's settings. */
export class EntryReader {
  readonly #source: ConfigSource;
  readonly #members: Members;
  readonly #variables: Variables;
  readonly #workspace: string;
  /** The default working directory: the workspace folder for a VS Code or Cursor file, as in those editors. */
  readonly #cwd: string | undefined;

  constructor(source: ConfigSource, env: NodeJS.ProcessEnv, members: Members) {
    this.#source = source;
    this.#members = members;
    const folder = dirname(resolve(source.file));
    if (/^\.(vscode|cursor)$/.test(basename(folder))) {
      this.#cwd = dirname(folder) === homedir() ? process.cwd() : dirname(folder);
    }
    this.#workspace = this.#cwd ?? folder;
    this.#variables = new Variables(source, env, this.#workspace);
  }

  read(node: Node): ConfigEntry {
    const document = this.#members.get('openapi');
    return { ...(document ? this.#openApiEntry(document) : this.#connection(node)), ...this.#mountOptions() };
  }

  #connection(node: Node): Target {
    const members = this.#members;
    const [command, typeNode] = [members.get('command'), members.get('type')];
    const address = members.get('httpUrl') ?? members.get('url') ?? members.get('serverUrl');
    const type = typeNode && TYPES.get(this.#variables.text(typeNode).toLowerCase().replace(/[-_]/g, ''));
    if (typeNode && !type) this.#source.expected(typeNode, '"stdio", "http", "sse" or "ws"');
    if (command && (type ? type === 'stdio' : !address)) return this.#commandEntry(command);
    if (address && type !== 'stdio' && (type || !command)) return this.#urlEntry(address, type);
    const needs = !type ? 'either a "command" or a "url"' : type === 'stdio' ? 'a "command"' : 'a "url"';
    return this.#source.fail(node, `${this.#source.nameOf(node)} needs ${needs}`);
  }

  #commandEntry(node: Node): CommandEntry {
    const env = this.#defineEnv();
    const [cwd, args] = [this.#members.get('cwd'), this.#variables.list(this.#members.get('args'))];
    // Cursor allows a whole command line here. A path that contains a space must not be split.
    const isLine = !args?.length && /^[\w.-]+ /.test(node.value);
    const words = isLine ? String(node.value).match(/(?:\$\{.*?\}|"[^"]*"|'[^']*'|\S)+/g) : undefined;
    const unquoted = words?.map((word) => this.#variables.text(node, word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2')));
    const [command, ...moreArgs] = unquoted ?? [this.#path(node)];
    if (!command) this.#source.expected(node, 'the name or path of a program');
    return {
      command,
      args: [...moreArgs, ...(args ?? [])],
      env,
      cwd: cwd ? resolve(this.#workspace, this.#path(cwd)) : this.#cwd,
    };
  }

  /** Reads the entry's own variables, which its other values may then use. */
  #defineEnv(): Record<string, string> {
    const { own } = this.#variables;
    const [envFile, forwarded] = [this.#members.get('envFile'), this.#members.get('env_vars')];
    // Codex lists the variables that the process inherits, each as a name or as a table with one.
    for (const item of forwarded ? this.#source.items(forwarded) : []) {
      const name = this.#source.string(valuesAt(item, 'name')[0] ?? item);
      const value = this.#variables.outer(name);
      if (value !== undefined) own[name] = value;
    }
    if (envFile) Object.assign(own, this.#envFile(envFile));
    // Values without a variable come first, so that the others can use them wherever they stand.
    const hasVariable = ([, node]: [string, Node]): number => Number(String(node.value).includes('$'));
    const settings = [...this.#source.members(this.#members.get('env'))].sort(
      (a, b) => hasVariable(a) - hasVariable(b),
    );
    for (const [name, node] of settings) own[name] = this.#variables.setting(node);
    return { ...own };
  }

  #envFile(node: Node): object {
    const file = resolve(this.#workspace, this.#path(node));
    try {
      return parseEnv(readText(file));
    } catch (error) {
      return this.#source.fail(node, (error as Error).message);
    }
  }

  #urlEntry(node: Node, type: UrlEntry['type']): UrlTarget {
    this.#defineEnv();
    const url = this.#variables.text(node).trim();
    if (!isUrl(url) || !URL.canParse(url)) this.#source.expected(node, 'a URL that starts with http:// or https://');
    return { url, type, headers: this.#headers(), login: readLogin(this.#source, this.#members, this.#variables) };
  }

  #openApiEntry(node: Node): OpenApiEntry {
    const [source, members, variables] = [this.#source, this.#members, this.#variables];
    this.#defineEnv();
    const [place, baseUrl] = [this.#path(node), members.get('baseUrl')];
    const misplaced = members.get('url') ?? members.get('command');
    if (misplaced) source.fail(misplaced, 'Beside "openapi", the address of the API is "baseUrl"');
    const query = [...source.members(members.get('query'))].map(([name, value]) => [name, variables.setting(value)]);
    return {
      openapi: isUrl(place) ? place : resolve(this.#workspace, place),
      baseUrl: baseUrl && variables.text(baseUrl).trim(),
      headers: this.#headers(),
      query: Object.fromEntries(query),
      include: this.#operationFilter(members.get('include')),
      exclude: this.#operationFilter(members.get('exclude')),
      externalRefs: source.boolean(members.get('externalRefs')),
      timeoutMs: source.count(members.get('timeoutMs')),
      maxResponseBytes: source.count(members.get('maxResponseBytes')),
    };
  }

  #operationFilter(node: Node | undefined): OpenApiEntry['include'] {
    const lists = [...this.#source.members(node)].map(([key, list]) => {
      if (['tags', 'methods', 'paths'].includes(key)) return [key, this.#variables.list(list)];
      return this.#source.fail(list, `The filter "${key}" cannot be applied. Write "tags", "methods" or "paths"`);
    });
    return Object.fromEntries(lists);
  }

  #headers(): Record<string, string> {
    const [source, members, variables] = [this.#source, this.#members, this.#variables];
    const headers = new Map<string, string>();
    const set = (name: string, node: Node, value: string): void => {
      if (!isValidHeader(name, value)) source.expected(node, 'an HTTP header: plain text on one line');
      for (const other of headers.keys()) if (other.toLowerCase() === name.toLowerCase()) headers.delete(other);
      headers.set(name, value);
    };
    for (const [name, node] of source.members(members.get('headers'), members.get('http_headers'))) {
      set(name, node, variables.setting(node));
    }
    // In `env_http_headers` and `bearer_token_env_var`, Codex gives names of environment variables, not values.
    for (const [name, node] of source.members(members.get('env_http_headers'))) {
      const value = variables.outer(source.string(node));
      if (value) set(name, node, value);
    }
    const bearer = members.get('bearer_token_env_var');
    if (bearer) {
      // The value is not quoted in the error, since it may be a token that was written here by mistake.
      const token =
        variables.outer(source.string(bearer)) || source.expected(bearer, 'the name of a variable that is set');
      set('Authorization', bearer, `Bearer ${token}`);
    }
    return Object.fromEntries(headers);
  }

  #mountOptions(): MountOptions {
    const [members, variables] = [this.#members, this.#variables];
    const prefix = members.get('prefix');
    const [allow, deny] = [variables.list(members.get('allow')), variables.list(members.get('deny'))];
    const shared = this.#source.boolean(members.get('shared'));
    const maxConnections = this.#source.count(members.get('maxConnections'));
    return { prefix: prefix && variables.text(prefix), allow, deny, shared, maxConnections };
  }

  #path(node: Node): string {
    return this.#variables
      .text(node)
      .trim()
      .replace(/^~(?=$|[/\\])/, homedir);
  }
}

/** The OAuth redirect URL of Cursor's desktop app, which a client registered for Cursor will have. */
const CURSOR_REDIRECT_URL = 'http://localhost:8787/callback';

/** The login settings of an entry, under `oauth` or Cursor's `auth`. Hosts spell a key in camel, snake or upper case. */
function readLogin(source: ConfigSource, entry: Members, variables: Variables): LoginSettings | undefined {
  const block = [entry.get('oauth'), entry.get('auth')].find((node) => node?.type === 'object');
  const [codexScopes, codexResource] = [entry.get('scopes'), entry.get('oauth_resource')];
  const place = block ?? codexScopes ?? codexResource;
  if (!place) return undefined;
  const plain = (key: string): string => key.toLowerCase().replaceAll('_', '');
  const members = new Map([...source.members(block)].map(([key, node]) => [plain(key), node]));
  const get = (...keys: string[]): Node | undefined => keys.map((key) => members.get(plain(key))).find(Boolean);
  const text = (node: Node | undefined): string | undefined => (node && variables.setting(node).trim()) || undefined;

  const scopes = get('scopes', 'scope') ?? codexScopes;
  const port = source.count(get('callbackPort'));
  const cursorDefault = source.members(block).has('CLIENT_ID') ? CURSOR_REDIRECT_URL : undefined;
  const params = [...source.members(get('authorizationParams'))].map(([name, node]) => [name, variables.text(node)]);
  const resource = text(codexResource);
  const login: LoginSettings = {
    clientId: text(get('clientId')),
    clientSecret: text(get('clientSecret')),
    clientMetadataUrl: text(get('clientMetadataUrl')),
    expectedIssuer: text(get('expectedIssuer')),
    scope: scopes?.type === 'array' ? variables.list(scopes)?.join(' ') : text(scopes),
    redirectUrl:
      text(get('redirectUrl', 'redirectUri')) ?? (port ? `http://localhost:${port}/callback` : cursorDefault),
    authorizationParams: { ...Object.fromEntries(params), ...(resource && { resource }) },
    tokenParams: resource ? { resource } : undefined,
    dpop: source.boolean(get('dpop')),
    nonConforming: {
      assumePkce: source.boolean(get('assumePkce')),
      omitResource: Boolean(resource) || source.boolean(get('omitResource')),
      allowPrivateAddresses: source.boolean(get('allowPrivateAddresses')),
    },
  };
  return checkLogin(login, (cause) => source.fail(place, cause));
}
