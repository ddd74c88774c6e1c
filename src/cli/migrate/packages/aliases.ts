/** Points the libraries that depend on the official SDK at mcpwire, with alias packages and overrides. */
import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import { parse } from 'jsonc-parser';
import { parseDocument } from 'yaml';
import own from '../../../../package.json' with { type: 'json' };
import { mentionOf, SCOPE } from '../names.js';
import { ALIAS_FOLDER, DEPENDENCY_SECTIONS, type Manifest, PNPM_WORKSPACE, type Project } from '../project.js';
import { type Advice, manual, review } from '../report.js';
import { groupBy } from '../source.js';
import { aliasFiles } from './alias-package.js';
import { type Dependent, EXT_APPS, findDependents, TESTED } from './dependents.js';
import { lineOfKey, setInJson } from './json.js';

const ADAPTERS = ['node', 'express', 'hono', 'fastify'];
const VALIDATOR = '@cfworker/json-schema';

const PUBLISHED = manual(
  'Aliases and overrides do not reach those who install this package from a registry.',
  'Bundle this library into what you publish, and move it and the aliases to devDependencies.',
);

/** The packages that are installed together, and so share their aliases. */
export interface Workspace {
  root: Manifest;
  dependents: Dependent[];
  /** The short names of the official packages that are replaced. */
  aliased: string[];
}

/** Decides on the aliases and reports them. An official package that a library needs stays in package.json. */
export function planAliases(project: Project): Workspace[] {
  const byRoot = groupBy(findDependents(project), ({ manifest }) => workspaceRootOf(project, manifest));
  const workspaces = [...byRoot].map(([root, dependents]) => {
    const leftovers = project.leftovers.filter(({ file }) => file.startsWith(root.folder));
    const isUsed = (name: string): boolean => leftovers.some(({ text }) => mentionOf(SCOPE + name).test(text));
    // The views of ext-apps extend the official `Protocol` class.
    const hasViews = dependents.some(({ name, packages }) => name === EXT_APPS && packages.includes('client'));
    const staysOfficial = (name: string): boolean =>
      name === 'client' || name === 'core'
        ? hasViews || isUsed(name)
        : name === 'sdk' || name === 'server-legacy' || ['server', 'server-legacy', ...ADAPTERS].some(isUsed);
    const wanted = dependents.flatMap((dependent) => neededBy(project, dependent));
    return { root, dependents, aliased: [...new Set(wanted)].filter((name) => !staysOfficial(name)).sort() };
  });
  for (const { dependents, aliased } of workspaces) {
    for (const dependent of dependents) {
      const { file } = dependent.manifest;
      const needed = neededBy(project, dependent);
      const line = lineOfKey(project.texts.get(file)?.text ?? '', dependent.name);
      for (const advice of adviceOn(dependent.name, needed, aliased)) project.note(file, line, advice);
      if (isPublished(dependent) && needed.some((name) => aliased.includes(name))) project.note(file, line, PUBLISHED);
      project.leftovers.push({ file, text: needed.map((name) => SCOPE + name).join(' ') });
    }
  }
  return workspaces.filter(({ aliased }) => aliased.length > 0);
}

function neededBy(project: Project, { manifest, packages, required }: Dependent): string[] {
  return packages.filter((name) => required.includes(name) || project.rangeOf(manifest.file, SCOPE + name));
}

function isPublished({ name, manifest: { sections } }: Dependent): boolean {
  return (
    !sections.private && Boolean(sections.dependencies?.[name] && (sections.bin ?? sections.files ?? sections.exports))
  );
}

function adviceOn(library: string, needed: string[], aliased: string[]): Advice[] {
  const advice: Advice[] = [];
  if (needed.some((name) => aliased.includes(name))) {
    const remedy = `Commit ${ALIAS_FOLDER}/, and copy it wherever dependencies are installed, as in a Dockerfile.`;
    const untested = TESTED.has(library) ? '' : ' This library is not among the tested ones, so run your tests.';
    advice.push(review(`${library} now gets mcpwire in place of the official SDK.`, remedy + untested));
  }
  const kept = needed.filter((name) => !aliased.includes(name) && !(library === EXT_APPS && name !== 'server'));
  if (needed.join() === 'sdk') {
    const remedy = 'Upgrade it to a version for v2 and run again, or keep the code that uses it on v1.';
    advice.push(manual(`${library} takes the servers and clients of v1, which have no alias.`, remedy));
  } else if (kept.some((name) => name !== 'sdk')) {
    const names = kept.map((name) => SCOPE + name).join(', ');
    const remedy =
      'Other code needs the real package. Give this library no server or client of mcpwire from that side.';
    advice.push(review(`${library} stays on ${names}.`, remedy));
  }
  return advice;
}

function workspaceRootOf(project: Project, manifest: Manifest): Manifest {
  const isRoot = ({ folder, sections }: Manifest): boolean =>
    sections.workspaces !== undefined || project.texts.has(folder + PNPM_WORKSPACE);
  return project.manifestsOver(manifest.file).findLast(isRoot) ?? manifest;
}

/** Adds the aliases to `outputs`, which holds the new text of each package.json. */
export function writeAliases(project: Project, workspace: Workspace, outputs: Map<string, string>): void {
  const { root, dependents, aliased } = workspace;
  const sectionsOf = (file: string): Manifest['sections'] => parse(outputs.get(file) ?? '');
  const set = (file: string, path: string[], value: unknown): void =>
    void outputs.set(file, setInJson(outputs.get(file) ?? '', path, value));
  const sectionWith = (file: string, name: string): string | undefined =>
    DEPENDENCY_SECTIONS.find((section) => section !== 'peerDependencies' && sectionsOf(file)[section]?.[name]);
  const manager = String(root.sections.packageManager);
  const isPnpm =
    manager.startsWith('pnpm@') ||
    ['pnpm-lock.yaml', PNPM_WORKSPACE].some((name) => existsSync(join(project.root, root.folder, name)));
  const pathTo = (name: string, from: Manifest): string =>
    `${isPnpm ? 'link' : 'file'}:${posix.relative(`/${from.folder}`, `/${root.folder}${ALIAS_FOLDER}/${name}`)}`;

  // Add to `dependencies` if any library is there: the aliases need the root's mcpwire in a production install.
  const isForDevelopment = dependents.every(
    ({ manifest, name }) => sectionWith(manifest.file, name) !== 'dependencies',
  );
  const section = isForDevelopment ? 'devDependencies' : 'dependencies';
  const depend = (name: string, range: string): void => {
    const listedIn = sectionWith(root.file, name);
    const listed = listedIn && sectionsOf(root.file)[listedIn]?.[name];
    if (listedIn === 'dependencies' || listedIn === section) return;
    if (listedIn) set(root.file, [listedIn, name], undefined);
    set(root.file, [section, name], listed ?? range);
  };
  depend('mcpwire', rangeAtRoot(project, workspace) ?? `^${own.version}`);
  if (aliased.includes('client')) depend(VALIDATOR, own.devDependencies[VALIDATOR]);

  const members = project.manifests.filter((manifest) => workspaceRootOf(project, manifest) === root);
  for (const name of aliased) {
    for (const [path, text] of aliasFiles(name)) outputs.set(`${root.folder}${ALIAS_FOLDER}/${name}/${path}`, text);
    depend(SCOPE + name, pathTo(name, root));
    for (const member of members) {
      const listedIn = sectionWith(member.file, SCOPE + name);
      if (listedIn) set(member.file, [listedIn, SCOPE + name], pathTo(name, member));
    }
  }

  // pnpm 11 reads its settings only from the YAML file, and pnpm 9 only from package.json.
  const yamlFile = root.folder + PNPM_WORKSPACE;
  const yamlText = project.texts.get(yamlFile)?.text;
  const major = Number(/^pnpm@(\d+)/.exec(manager)?.[1] ?? 10);
  const isInYaml = major > 10 || (major === 10 && yamlText !== undefined && !root.sections.pnpm?.overrides);
  const yaml = parseDocument(yamlText ?? '');
  for (const { name: library, packages } of dependents) {
    for (const name of packages.filter((each) => aliased.includes(each))) {
      const selector = `${library}>${SCOPE}${name}`;
      if (!isPnpm) {
        const earlier = sectionsOf(root.file).overrides?.[library];
        if (typeof earlier === 'string') set(root.file, ['overrides', library], { '.': earlier });
        set(root.file, ['overrides', library, SCOPE + name], `$${SCOPE}${name}`);
      } else if (!isInYaml) set(root.file, ['pnpm', 'overrides', selector], pathTo(name, root));
      else if (yaml.getIn(['overrides', selector]) !== pathTo(name, root)) {
        yaml.setIn(['overrides', selector], pathTo(name, root));
        outputs.set(yamlFile, String(yaml));
      }
    }
  }
}

/** The range of mcpwire that a member of the workspace has, with a relative path made relative to the root. */
function rangeAtRoot(project: Project, { root, dependents }: Workspace): string | undefined {
  const member = dependents.find(({ manifest }) => project.rangeOf(manifest.file, 'mcpwire'))?.manifest;
  if (!member) return undefined;
  return String(project.rangeOf(member.file, 'mcpwire')).replace(/(?<=^(file|link):)[^/~].*/, (path) =>
    posix.join(member.folder.slice(root.folder.length), path),
  );
}
