import type * as z from 'zod';
import { paginatedRequestParams } from '../base.js';
import { resource } from '../resources.js';
import * as build from './skill-builders.js';

export {
  type CapabilitiesWithExtensions,
  DIRECTORY_MIME_TYPE,
  RESOURCES_DIRECTORY_READ_METHOD,
  SKILL_DIGEST_PATTERN,
  SKILL_LIMITS,
  SKILLS_EXTENSION_ID,
  SKILLS_GET_METHOD,
  SKILLS_LIST_METHOD,
  skillsCapabilityOf,
} from './skill-builders.js';

export const SkillsCapabilitySchema = /* @__PURE__ */ build.skillsCapability();
export const SkillCacheScopeSchema = /* @__PURE__ */ build.skillCacheScope();
export const SkillDigestSchema = /* @__PURE__ */ build.skillDigest();
export const SkillFrontmatterSchema = /* @__PURE__ */ build.skillFrontmatter();
export const SkillResourceEntrySchema = /* @__PURE__ */ build.skillResourceEntry();
export const SkillResourcesSchema = /* @__PURE__ */ build.skillResources();
export const SkillSchema = /* @__PURE__ */ build.skill();
export const DirectoryResourceSchema = /* @__PURE__ */ resource();
export const ListSkillsRequestParamsSchema = /* @__PURE__ */ paginatedRequestParams();
export const ListSkillsResultSchema = /* @__PURE__ */ build.listSkillsResult();
export const GetSkillRequestParamsSchema = /* @__PURE__ */ build.getSkillParams();
export const GetSkillResultSchema = /* @__PURE__ */ build.getSkillResult();
export const ReadResourceDirectoryRequestParamsSchema = /* @__PURE__ */ build.readDirectoryParams();
export const ReadResourceDirectoryResultSchema = /* @__PURE__ */ build.readDirectoryResult();

export type SkillsCapability = z.infer<typeof SkillsCapabilitySchema>;
export type SkillCacheScope = z.infer<typeof SkillCacheScopeSchema>;
export type SkillFrontmatter = z.infer<typeof SkillFrontmatterSchema>;
export type SkillResourceEntry = z.infer<typeof SkillResourceEntrySchema>;
export type SkillResources = z.infer<typeof SkillResourcesSchema>;
export type Skill = z.infer<typeof SkillSchema>;
export type DirectoryResource = z.infer<typeof DirectoryResourceSchema>;
export type ListSkillsRequestParams = z.infer<typeof ListSkillsRequestParamsSchema>;
export type ListSkillsResult = z.infer<typeof ListSkillsResultSchema>;
export type GetSkillRequestParams = z.infer<typeof GetSkillRequestParamsSchema>;
export type GetSkillResult = z.infer<typeof GetSkillResultSchema>;
export type ReadResourceDirectoryRequestParams = z.infer<typeof ReadResourceDirectoryRequestParamsSchema>;
export type ReadResourceDirectoryResult = z.infer<typeof ReadResourceDirectoryResultSchema>;
