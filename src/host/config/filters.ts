// Reads the settings by which hosts disable servers and tools. A filter that cannot be applied exactly is an error.
import { basename } from 'node:path';
import type { Node } from 'jsonc-parser';
import type { MountOptions } from '../../gateway/types.js';
import { GEMINI_ENABLEMENT, type Settings, settingsFor } from './settings.js';
import { type ConfigSource, type Members, valuesAt } from './source.js';

const ALLOW_KEYS = ['allowTools', 'includeTools', 'enabledTools', 'enabled_tools', 'tools'];
const DENY_KEYS = ['denyTools', 'excludeTools', 'disabledTools', 'disabled_tools'];
/** Keys of a server that read like a filter, such as `blockedTools`, `include_tags` or `toolFilter`. */
const FILTER_LIKE =
  /^(?:allow|deny|denied|block|include|exclude|enable|disable|hid).*(?:tools|tags|prompts|resources)$|^tools?_?(?:filter|config|allow|deny|block|white|black)/i;

/** A name or pattern in an allow or deny list, with its position for error messages. */
type Rule = { text: string; source: ConfigSource; node: Node };

/** The servers and tools that the host's settings disable. */
export class HostFilters {
  readonly #source: ConfigSource;
  readonly #settings: Settings[];

  constructor(source: ConfigSource) {
    this.#source = source;
    this.#settings = settingsFor(source);
  }

  isEnabled(server: string, entry: Members): boolean {
    const source = this.#source;
    if (source.boolean(entry.get('disabled')) || source.boolean(entry.get('enabled')) === false) return false;
    const isIn = (list: Rule[]): boolean => list.some(({ text }) => matches(text, server));
    const denied = [
      ...this.#lists('mcp', 'excluded'),
      ...this.#lists('excludeMCPServers'),
      ...this.#lists('disabledMcpServers'),
      ...(basename(source.file) === '.mcp.json' ? this.#lists('disabledMcpjsonServers') : []),
      ...this.#policies('deniedMcpServers'),
    ];
    // To Gemini CLI, an empty list allows every server. Claude Code joins the lists of its files.
    const allowed = [...this.#lists('mcp', 'allowed'), ...this.#lists('allowMCPServers')].filter((list) => list.length);
    const policies = this.#policies('allowedMcpServers');
    if (policies.length > 0) allowed.push(policies.flat());
    return !denied.some(isIn) && allowed.every(isIn) && !this.#isSwitchedOff(server);
  }

  toolFilters(server: string, entry: Members): Pick<MountOptions, 'allowTools' | 'denyTools'> {
    const source = this.#source;
    for (const [key, node] of entry) {
      const isKnown = ALLOW_KEYS.includes(key) || DENY_KEYS.includes(key);
      if (isKnown || !FILTER_LIKE.test(key) || node.children?.length === 0) continue;
      source.fail(node, `The filter "${key}" cannot be applied. Write "allowTools", "denyTools", "allow" or "deny"`);
    }
    // Skip Codex's `tools` table: it holds approval modes, not a filter.
    const isFilter = (key: string): boolean => key !== 'tools' || !source.isToml || entry.get(key)?.type !== 'object';
    const listsAt = (keys: string[]): Rule[][] =>
      keys
        .filter(isFilter)
        .flatMap((key) => entry.get(key) ?? [])
        .map((node) => rulesIn(source, node));
    const denied = [...listsAt(DENY_KEYS).flat(), ...this.#geminiExclusions(server), ...this.#claudeDenials(server)];
    const allowed = [...listsAt(ALLOW_KEYS), ...this.#kiroTools(server)];
    return { allowTools: intersection(allowed), denyTools: denied.length > 0 ? denied.map(toolName) : undefined };
  }

  #isSwitchedOff(server: string): boolean {
    return this.#settings.some(({ source, node }) => {
      const path = basename(source.file) === GEMINI_ENABLEMENT ? [server.toLowerCase()] : ['admin', 'mcp'];
      return valuesAt(node, ...path, 'enabled').some((value) => source.boolean(value) === false);
    });
  }

  /** Gemini CLI's excluded tools, each written as `tool`, `mcp_server_tool`, or in older files `server__tool`. */
  #geminiExclusions(server: string): Rule[] {
    const rules = [...this.#lists('tools', 'exclude'), ...this.#lists('excludeTools')].flat();
    const prefixes = [server, sanitizedName(server)].flatMap((name) => [`mcp_${name}_`, `${name}__`]);
    return rules.map((rule) => {
      const prefix = [...prefixes, 'mcp_*_'].find((each) => rule.text.startsWith(each));
      return { ...rule, text: rule.text === 'mcp_*' ? '*' : rule.text.slice(prefix?.length) };
    });
  }

  /** Claude Code's denied tools, written as `mcp__server` or `mcp__server__tool`. Its other rules are ignored. */
  #claudeDenials(server: string): Rule[] {
    const rules = this.#lists('permissions', 'deny').flat();
    const prefixes = [server, sanitizedName(server)].map((name) => `mcp__${name}__`);
    return rules.flatMap((rule) => {
      const prefix = prefixes.find((each) => rule.text.startsWith(each));
      if (prefix) return { ...rule, text: rule.text.slice(prefix.length) };
      const [, name = '', tool = '*'] = /^mcp__(.+?)(?:__(.+))?$/.exec(rule.text) ?? [];
      return name && matches(name, server) ? { ...rule, text: tool } : [];
    });
  }

  /** The tools that a Kiro agent's `tools` allows, written as `*`, `@server` or `@server/tool`. */
  #kiroTools(server: string): Rule[][] {
    const source = this.#source;
    const lists = valuesAt(source.root, 'tools').filter(
      ({ type, children = [] }) => type === 'array' && children.every((item) => item.type === 'string'),
    );
    return lists.map((list) =>
      rulesIn(source, list).flatMap((rule) => {
        const [, name = '', tool = '*'] = /^@([^/]+)(?:\/(.+))?$/.exec(rule.text) ?? [];
        return rule.text === '*' || (name && matches(name, server)) ? { ...rule, text: tool } : [];
      }),
    );
  }

  #lists(...path: string[]): Rule[][] {
    return this.#settings.flatMap(({ source, node }) => valuesAt(node, ...path).map((list) => rulesIn(source, list)));
  }

  /** Reads Claude Code's server policies. Only `serverName` rules work: `serverUrl` or `serverCommand` is an error. */
  #policies(key: string): Rule[][] {
    return this.#settings.flatMap(({ source, node }) =>
      valuesAt(node, key).map((list) =>
        source.items(list).map((rule) => {
          const [name] = valuesAt(rule, 'serverName');
          if (!name)
            return source.fail(rule, `Of the rules in "${key}", only those with a "serverName" can be applied`);
          return { text: source.string(name), source, node: name };
        }),
      ),
    );
  }
}

function rulesIn(source: ConfigSource, list: Node): Rule[] {
  const items = list.value === '*' ? [list] : source.items(list);
  return items.map((node) => ({ text: source.string(node).trim(), source, node }));
}

/** A server's name as hosts write it inside a tool's. */
function sanitizedName(server: string): string {
  return server.replace(/[^\w-]/g, '_');
}

function matches(pattern: string, server: string): boolean {
  const parts = pattern.split('*').map((part) => part.replace(/\W/g, '\\$&'));
  const expression = new RegExp(`^${parts.join('.*')}$`, 'i');
  return expression.test(server) || expression.test(sanitizedName(server));
}

/** The tool name in a rule, without the note on arguments that Gemini CLI allows, as in `read(path)`. */
function toolName({ text, source, node }: Rule): string {
  const name = text.replace(/\(.*/s, '');
  if (/[?[\]|^$\\!{}]/.test(name)) {
    source.fail(node, `The pattern "${text}" cannot be applied. Only * stands for other text`);
  }
  return name;
}

/** The tools that every list allows, or undefined for all. */
function intersection(lists: Rule[][]): string[] | undefined {
  const limiting = lists.filter((list) => !list.some(({ text }) => text === '*'));
  const pattern = limiting.length > 1 ? limiting.flat().find(({ text }) => text.includes('*')) : undefined;
  pattern?.source.fail(pattern.node, `The pattern "${pattern.text}" cannot be combined with another list of tools`);
  const [first, ...others] = limiting.map((list) => list.map(toolName));
  return first?.filter((name) => others.every((other) => other.includes(name)));
}
