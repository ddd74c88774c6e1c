import { existsSync, readFileSync } from 'node:fs';
import { access, constants, mkdir, realpath, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { ProjectIndex } from './analysis/project-index.js';
import { reportChanges } from './notices.js';
import { planAliases, writeAliases } from './packages/aliases.js';
import { rewriteManifest } from './packages/manifest.js';
import { Project } from './project.js';
import { type MigrationReport, manual } from './report.js';
import { rewriteContexts } from './rewrites/context.js';
import { rewriteErrors } from './rewrites/errors.js';
import { rewriteImports } from './rewrites/imports.js';
import { narrowLiterals } from './rewrites/literals.js';
import { rewriteRegistrations, type Shorthand } from './rewrites/registrations.js';
import { rewriteServerSpies } from './rewrites/server-spies.js';
import { shareServers } from './rewrites/shared-server.js';
import { parseSource } from './source.js';

export { formatReport } from './report.js';

/** Moves the project in a folder from the official SDK, v1 or v2, to mcpwire. A dry run writes nothing. */
export async function migrateProject(dir: string, { dryRun = false } = {}): Promise<MigrationReport> {
  const found = await stat(dir).catch(() => undefined);
  if (!found?.isDirectory()) throw new Error(`Cannot migrate ${dir}: it is not a folder.`);
  const project = new Project(await realpath(dir));
  await project.load();
  const outputs = rewriteSources(project);
  const workspaces = planAliases(project);
  const manifests = project.manifests.map((each) => [each.file, rewriteManifest(project, each, outputs)] as const);
  for (const [file, text] of manifests) outputs.set(file, text);
  for (const workspace of workspaces) writeAliases(project, workspace, outputs);
  const changed = [...outputs]
    .map(([file, output]) => {
      const path = join(project.root, file);
      const { bom = '', text = existsSync(path) ? readFileSync(path, 'utf8') : '' } = project.texts.get(file) ?? {};
      return { file, path, before: bom + text, after: bom + output };
    })
    .filter(({ before, after }) => before !== after)
    .sort((a, b) => a.file.localeCompare(b.file, 'en'));
  if (!dryRun) {
    // Check access first, so that a read-only file stops the run before any write.
    for (const { path, before } of changed) if (before) await access(path, constants.W_OK);
    for (const { path, after } of changed) {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, after);
    }
  }
  const format = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  return {
    dryRun,
    changes: changed.map(({ file, before, after }) => ({
      file,
      diff: createTwoFilesPatch(`a/${file}`, `b/${file}`, before, after, undefined, undefined, format),
    })),
    notes: [...project.notes.values()].sort((a, b) => a.file.localeCompare(b.file, 'en') || a.line - b.line),
  };
}

function rewriteSources(project: Project): Map<string, string> {
  const projectIndex = new ProjectIndex(project);
  const shorthands: Shorthand[] = [];
  const handlers = projectIndex.v1Sources.flatMap((source) => rewriteRegistrations(source, projectIndex, shorthands));
  for (const source of projectIndex.v1Sources) {
    rewriteErrors(source, projectIndex);
    narrowLiterals(source, projectIndex);
    rewriteServerSpies(source, projectIndex, shorthands);
  }
  rewriteContexts(projectIndex, handlers);
  const outputs = new Map<string, string>();
  for (const source of project.sources.values()) {
    shareServers(source);
    reportChanges(source, projectIndex);
    // Imports come last: by now it is known which names are still used.
    rewriteImports(source, projectIndex);
    const output = source.edits.toString();
    try {
      if (output !== source.text) parseSource(source.name, output);
      outputs.set(source.name, output);
    } catch (error) {
      const problem = `Left alone, as its rewrite would not parse: ${(error as Error).message}`;
      project.note(source.name, 1, manual(problem, 'Move it by hand with docs/migration.md.'), source.text);
    }
  }
  return outputs;
}
