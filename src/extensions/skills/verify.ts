import type { Skill, SkillResourceEntry } from '../../core/ext/skills.js';
import { toError } from '../../protocol/errors.js';
import { invalidResult } from '../../protocol/messages/check.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import type { ReadResourceResult } from '../../protocol/types.js';
import { fromBase64, utf8 } from '../../util/bytes.js';
import {
  digestOf,
  type FrontmatterParser,
  isWithin,
  normalizedFolderOf,
  normalizeUri,
  parseManifest,
} from './format.js';

export type SkillVerificationReason = 'unlisted' | 'size' | 'digest' | 'frontmatter';

/** A file is not what its skill's entry promised, and must not be used. The skill may have changed: `get` it again. */
export class SkillVerificationError extends SdkError {
  static override readonly brand: string = 'SkillVerificationError';
  readonly reason: SkillVerificationReason;
  readonly uri: string;
  /** The fields of the frontmatter that differ, a line each. */
  readonly differences: readonly string[];

  constructor(
    reason: SkillVerificationReason,
    uri: string,
    message: string,
    differences: readonly string[] = [],
    options?: ErrorOptions,
  ) {
    super(SdkErrorCode.InvalidResult, message, undefined, options);
    this.reason = reason;
    this.uri = uri;
    this.differences = differences;
  }
}

export interface SkillFile {
  uri: string;
  mimeType?: string;
  bytes: Uint8Array;
  /** Set if the server sent text, and for the skill's own SKILL.md. */
  text?: string;
  /** False for a `'dynamic'` skill, which has no digests. */
  verified: boolean;
  /** The parsed frontmatter. Like `body`, it is set only for the skill's own SKILL.md. */
  frontmatter?: Record<string, unknown>;
  body?: string;
}

type Expected = Pick<SkillResourceEntry, 'uri'> & Partial<SkillResourceEntry>;

/** The file of a skill that a reference names. */
export function locate(skill: Skill, ref: string): Expected {
  const uri = URL.canParse(ref, skill.uri) ? new URL(ref, skill.uri).href.replace(/#.*/, '') : ref;
  const files = skill.resources === 'dynamic' ? [{ uri }] : skill.resources;
  // A plain path may hold a # or a %, which mean something else in a URI.
  const asPath = normalizedFolderOf(skill) + ref;
  const listed = (wanted: string | undefined): Expected | undefined =>
    files.find((each) => normalizeUri(each.uri) === wanted);
  const file = listed(asPath) ?? listed(normalizeUri(uri));
  if (!file || !isWithin(skill, file.uri))
    throw new SkillVerificationError('unlisted', uri, `${uri} is not a file of the skill ${skill.uri}`);
  return file;
}

/** Checks a fetched file against its skill's entry: its size, its digest and, for SKILL.md, its frontmatter. */
export async function verify(
  skill: Skill,
  { uri, size, digest }: Expected,
  { contents }: ReadResourceResult,
  parse: FrontmatterParser | undefined,
): Promise<SkillFile> {
  const content = contents.find((each) => normalizeUri(each.uri) === normalizeUri(uri));
  if (!content) throw invalidResult('resources/read')(`it has no contents for ${uri}`);
  const text = 'text' in content ? content.text : undefined;
  const bytes = 'text' in content ? utf8(content.text) : fromBase64(content.blob);
  if (size !== undefined && bytes.length !== size) {
    throw new SkillVerificationError('size', uri, `${uri} has ${bytes.length} bytes, but its entry says ${size}`);
  }
  if (digest !== undefined && (await digestOf(bytes)) !== digest) {
    throw new SkillVerificationError('digest', uri, `${uri} does not match the digest in its entry`);
  }
  const file = { uri, mimeType: content.mimeType, bytes, text, verified: digest !== undefined };
  if (normalizeUri(uri) !== normalizeUri(skill.uri)) return file;

  const manifest = await parseManifest(bytes, parse).catch((cause) => {
    throw new SkillVerificationError('frontmatter', uri, `${uri}: ${toError(cause).message}`, [], { cause });
  });
  const differences = compare(skill.frontmatter, manifest.frontmatter);
  if (differences.length === 0) return { ...file, ...manifest };
  const message = `The frontmatter of ${uri} differs from its entry. ${differences.join('; ')}`;
  throw new SkillVerificationError('frontmatter', uri, message, differences);
}

function compare(promised: Record<string, unknown>, found: Record<string, unknown>): string[] {
  return Object.keys({ ...promised, ...found }).flatMap((field) => {
    const [inEntry, inFile] = [promised, found].map((side) => JSON.stringify(side[field], sortKeys) ?? 'nothing');
    return inEntry === inFile ? [] : `${field}: the entry has ${inEntry}, the file ${inFile}`;
  });
}

function sortKeys(_: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
