// Constants and schema builders of the skills extension. `skills.ts` exports the built schemas.
import * as z from 'zod';
import { cacheableResult, paginatedRequestParams, paginatedResult, requestParams } from '../base.js';
import { once } from '../once.js';
import { extend, looseObject, openObject, optional, string } from '../parts.js';
import { resource } from '../resources.js';

export const SKILLS_EXTENSION_ID = 'io.modelcontextprotocol/skills';
export const SKILLS_LIST_METHOD = 'skills/list';
export const SKILLS_GET_METHOD = 'skills/get';
export const RESOURCES_DIRECTORY_READ_METHOD = 'resources/directory/read';
export const DIRECTORY_MIME_TYPE = 'inode/directory';
export const SKILL_DIGEST_PATTERN = /^sha256:[0-9a-f]{64}$/;

/** The largest skill that every host accepts. */
export const SKILL_LIMITS: Readonly<{ files: number; bytes: number }> = { files: 512, bytes: 16_777_216 };

export const skillsCapability = openObject(() => ({ directoryRead: optional.boolean() }));
export const skillCacheScope = once(() => z.enum(['public', 'private']));
export const skillDigest = once(() => string().regex(SKILL_DIGEST_PATTERN));
export const skillFrontmatter = looseObject(() => ({ name: string(), description: string() }));
export const skillResourceEntry = openObject(() => ({ uri: string(), digest: skillDigest(), size: z.int().min(0) }));
export const skillResources = once(() => z.union([z.array(skillResourceEntry()), z.literal('dynamic')]));
export const skill = openObject(() => ({
  uri: string(),
  frontmatter: skillFrontmatter(),
  resources: skillResources(),
}));

export const cacheablePage = extend(cacheableResult, () => paginatedResult().shape);

export const listSkillsResult = extend(cacheablePage, () => ({ skills: z.array(skill()) }));
export const getSkillParams = extend(requestParams, () => ({ uri: string() }));
export const getSkillResult = extend(cacheableResult, () => ({ skill: skill() }));
export const readDirectoryParams = extend(paginatedRequestParams, () => ({ uri: string() }));
export const readDirectoryResult = extend(cacheablePage, () => ({ resources: z.array(resource()) }));

export interface CapabilitiesWithExtensions {
  extensions?: Record<string, unknown>;
}

/** The settings with which a server declares the extension, or undefined if it does not. */
export function skillsCapabilityOf(
  capabilities: CapabilitiesWithExtensions | undefined,
): { directoryRead?: boolean } | undefined {
  return skillsCapability().safeParse(capabilities?.extensions?.[SKILLS_EXTENSION_ID]).data;
}
