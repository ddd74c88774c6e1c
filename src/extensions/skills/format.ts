import { skill as skillSchema } from '../../core/ext/skill-builders.js';
import type { Skill } from '../../core/ext/skills.js';
import { wireIssues } from '../../protocol/messages/check.js';
import { orUndefined } from '../../util/maybe-promise.js';

export const MANIFEST = 'SKILL.md';

/** Limits the frontmatter's length: YAML parsing is superlinear, and hosts parse skills from untrusted servers. */
const MAX_FRONTMATTER = 65_536;

export type FrontmatterParser = (yaml: string) => Record<string, unknown>;

export async function digestOf(bytes: Uint8Array): Promise<string> {
  const hash = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes as Uint8Array<ArrayBuffer>));
  return `sha256:${Array.from(hash, (byte) => byte.toString(16).padStart(2, '0')).join('')}`;
}

/** Decodes UTF-8 losslessly, keeping any byte order mark. Undefined for binary data. */
export function textOf(bytes: Uint8Array): string | undefined {
  const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
  return bytes.includes(0) ? undefined : orUndefined(() => decoder.decode(bytes));
}

/** Splits a SKILL.md into its frontmatter, as JSON, and the Markdown after it. */
export async function parseManifest(
  bytes: Uint8Array,
  parse?: FrontmatterParser,
): Promise<{ frontmatter: Record<string, unknown>; body: string; text: string }> {
  const text = textOf(bytes);
  if (text === undefined) throw new TypeError(`${MANIFEST} is not saved as UTF-8`);
  const [head, lines] = /^\uFEFF?---[ \t]*\r?(\n[\s\S]*?)??\n---[ \t]*(?:\r?\n|$)/.exec(text) ?? [];
  if (!head) throw new TypeError(`${MANIFEST} must begin with YAML frontmatter between two lines of ---`);
  if (head.length > MAX_FRONTMATTER) throw new RangeError(`The frontmatter is over ${MAX_FRONTMATTER} characters`);
  const yaml = `${lines ?? ''}\n`.replaceAll('\r\n', '\n');
  const parsed = parse ? parse(yaml.slice(1)) : (await import('yaml')).parse(yaml, { logLevel: 'error' });
  return { frontmatter: { ...JSON.parse(JSON.stringify(parsed ?? {})) }, body: text.slice(head.length), text };
}

/** Normalizes a URI for comparison. Undefined if it is invalid, or has an encoded separator (path traversal). */
export function normalizeUri(uri: string): string | undefined {
  const names = orUndefined(() => new URL(uri).href.replace(/#.*/, '').split('/').map(decodeURIComponent));
  return names?.some((name) => /[/\\\0]/.test(name)) ? undefined : names?.join('/');
}

export function normalizedFolderOf(skill: Skill): string {
  return String(normalizeUri(skill.uri)).slice(0, -MANIFEST.length);
}

/** Whether a URI names something in the folder of a skill. */
export function isWithin(skill: Skill, uri: string): boolean {
  return normalizeUri(uri)?.startsWith(normalizedFolderOf(skill)) ?? false;
}

/** Explains why a skill entry is invalid, or returns undefined if it is valid. */
export function findSkillError(entry: unknown): string | undefined {
  const issues = wireIssues(skillSchema, entry);
  if (issues) return issues;
  const skill = entry as Skill;
  const { uri, frontmatter, resources } = skill;
  if (!normalizeUri(uri)?.endsWith(`/${frontmatter.name}/${MANIFEST}`)) {
    return `the skill is named "${frontmatter.name}", so its folder must be too, but its URI is ${uri}`;
  }
  if (resources === 'dynamic') return undefined;
  const stray = resources.find((file) => !isWithin(skill, file.uri));
  if (stray) return `${stray.uri} is not a file in the skill's folder`;
  const keys = new Set(resources.map((file) => normalizeUri(file.uri)));
  if (keys.size < resources.length) return 'a file is listed twice';
  return keys.has(normalizeUri(uri)) ? undefined : `${MANIFEST} is not among its files`;
}
