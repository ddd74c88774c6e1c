export { skillEntry } from './entry.js';
export { SkillCatalog, SkillsExtension } from './extension.js';
export { memorySkillFiles } from './memory.js';
export * from './public.js';
export {
  type SkillCatalogChanges,
  SkillCatalogError,
  type SkillCatalogOptions,
  type SkillFileEntry,
  type SkillFiles,
  type SkillReadResult,
  type SkillSource,
  type SkillSourceOptions,
  type SkillsOptions,
  type SkillWarning,
} from './types.js';
