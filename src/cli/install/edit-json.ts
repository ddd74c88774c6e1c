// Edits a host's JSON file by offset, since jsonc-parser's editor drops nearby comments and reformats neighbours.
import { createScanner, findNodeAtLocation, type Node, parseTree } from 'jsonc-parser';
import type { Entry } from './hosts.js';

/** Sets or removes one server in valid JSON with comments, and leaves all other text as it is. */
export function editJson(text: string, section: string, name: string, entry: Entry | undefined): string {
  const eol = /\r\n?|\n/.exec(text)?.[0] ?? '\n';
  const root = parseTree(text, [], { allowTrailingComma: true });
  if (!root) return editJson(`${text.trim() && text + eol}{}${eol}`, section, name, entry);
  const unit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const format = (value: unknown, depth: number): string =>
    JSON.stringify(value, undefined, unit).replaceAll('\n', eol + unit.repeat(depth));
  const replace = (node: Node, value: unknown, depth: number): string =>
    text.slice(0, node.offset) + format(value, depth) + text.slice(endOf(node));
  const append = (object: Node, key: string, value: unknown, depth: number): string => {
    const last = object.children?.at(-1);
    const close = endOf(object) - 1;
    const at = text.slice(0, close).trimEnd().length;
    const hasTrailingComma = last && commaAfter(text, last) !== undefined;
    const before =
      last && !hasTrailingComma ? `${text.slice(0, endOf(last))},${text.slice(endOf(last), at)}` : text.slice(0, at);
    const member = `${JSON.stringify(key)}: ${format(value, depth)}${hasTrailingComma ? ',' : ''}`;
    const after = /[\r\n]/.test(text.slice(at, close))
      ? text.slice(at)
      : eol + unit.repeat(depth - 1) + text.slice(close);
    return before + eol + unit.repeat(depth) + member + after;
  };

  const servers = findNodeAtLocation(root, [section]);
  const old = servers && findNodeAtLocation(servers, [name]);
  if (!entry) return old?.parent ? remove(text, old.parent) : text;
  if (old) return replace(old, entry, 2);
  if (!servers) return append(root, section, { [name]: entry }, 1);
  return servers.type === 'null' ? replace(servers, { [name]: entry }, 1) : append(servers, name, entry, 2);
}

function endOf({ offset, length }: Node): number {
  return offset + length;
}

/** The offset of the comma that follows a node, if one does. */
function commaAfter(text: string, node: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(endOf(node));
  scanner.scan();
  return text[scanner.getTokenOffset()] === ',' ? scanner.getTokenOffset() : undefined;
}

/** Removes a member with its comma, and its line if that is left empty. */
function remove(text: string, member: Node): string {
  const siblings = member.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(member) - 1];
  const comma = commaAfter(text, member) ?? (previous && commaAfter(text, previous));
  const part = (start: number, end: number): string =>
    comma !== undefined && comma >= start && comma < end
      ? text.slice(start, comma) + text.slice(comma + 1, end)
      : text.slice(start, end);
  const [before, after] = [part(0, member.offset), part(endOf(member), text.length)];
  const rest = /^[ \t]*(?=[\r\n])/.exec(after);
  return rest ? before.trimEnd() + after.slice(rest[0].length) : before + after;
}
