import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SkillCatalog } from './extension.js';
import type { SkillCatalogOptions, SkillFiles } from './types.js';

/**
 * The files under a folder. The folder itself may be a link; no link inside it is followed.
 *
 * @example
 * const catalog = await SkillsExtension.load(nodeSkillFiles('./skills'));
 */
export function nodeSkillFiles(root: string | URL): SkillFiles {
  const folder = resolve(root instanceof URL ? fileURLToPath(root) : root);
  async function locate(path: string): Promise<string> {
    if (path.split(/[/\\]/).includes('..')) throw new TypeError(`${path} leads out of the folder of skills`);
    const location = join(await realpath(folder), path);
    if ((await realpath(location)) !== location) throw new TypeError(`${path} leads through a link`);
    return location;
  }
  return {
    async list(dir) {
      return (await readdir(await locate(dir), { withFileTypes: true })).map((entry) => ({
        name: entry.name,
        kind: entry.isFile() ? 'file' : entry.isDirectory() ? 'directory' : 'unsupported',
      }));
    },
    async read(path) {
      const location = await locate(path);
      if (!(await stat(location)).isFile()) throw new TypeError(`${path} is not a regular file`);
      return readFile(location);
    },
  };
}

/**
 * Loads a folder of skills, each a folder with a SKILL.md, as a server extension.
 * @example
 * const server = new McpServer(info, { extensions: [await loadSkills('./skills')] });
 */
export function loadSkills(root: string | URL, options?: SkillCatalogOptions): Promise<SkillCatalog> {
  return SkillCatalog.load(nodeSkillFiles(root), options);
}
