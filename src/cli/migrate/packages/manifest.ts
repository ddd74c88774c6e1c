import { join } from 'node:path';
import own from '../../../../package.json' with { type: 'json' };
import { CALLS, child, stringOf } from '../analysis/syntax.js';
import { loadedBy, packageOf } from '../analysis/trace.js';
import { mentionOf, officialModule } from '../names.js';
import { DEPENDENCY_SECTIONS, type Manifest, type Project } from '../project.js';
import { manual } from '../report.js';
import { installedManifest, lineOfKey, setInJson } from './json.js';

/** Libraries that v1 installed, which a project may have imported without listing them. */
const CAME_WITH_V1 = ['zod', 'zod-to-json-schema', 'express', 'cors', 'ajv', 'ajv-formats', 'hono', 'eventsource'];

/** The versions to raise a project to. With older ones, a handler's arguments would lose their types. */
const MINIMUMS: [library: string, older: RegExp, range: string][] = [
  ['zod', /^[~^]?3\.(1?\d|2[0-3])(\.\w+)?$/, '^3.24.0'],
  ['typescript', /^[~^]?(4\.\d|5\.[0-3])(\.\w+)?$/, '^5.4.0'],
];

/** The libraries that an entry of mcpwire leaves to the project to install. */
const PEERS: [entry: RegExp, libraries: (keyof typeof own.devDependencies)[]][] = [
  [/mcpwire\/express/, ['express']],
  [/mcpwire\/\w+\/validators\/ajv/, ['ajv', 'ajv-formats']],
  [/mcpwire\/\w+\/validators\/cf-worker/, ['@cfworker/json-schema']],
];

/** The text of a package.json with mcpwire in place of the official packages that nothing needs any more. */
export function rewriteManifest(project: Project, manifest: Manifest, outputs: Map<string, string>): string {
  const { file, folder, sections } = manifest;
  let text = project.texts.get(file)?.text ?? '';
  const inside = [...outputs].filter(([name, output]) => name.startsWith(folder) && output.includes('mcpwire/'));
  if (inside.length === 0) return text;
  const set = (section: string, name: string, range: string | undefined): void => {
    text = setInJson(text, [section, name], range);
  };
  const leftovers = project.leftovers.filter((leftover) => leftover.file.startsWith(folder));
  const officialIn = (section: string): string[] => Object.keys(sections[section] ?? {}).filter(officialModule);
  const used = DEPENDENCY_SECTIONS.filter((section) => officialIn(section).length > 0);
  const [mainSection] = used;
  if (!mainSection) return text;
  const imported = importedLibraries(project, folder);
  for (const library of project.isV1(file) ? CAME_WITH_V1.filter((each) => imported.has(each)) : []) {
    const version = installedManifest(join(project.root, file), library)?.version;
    const remedy = 'Add it to the dependencies, at the version that you have been using.';
    const advice = manual(`${library} is imported, but came only with the SDK.`, remedy);
    if (version) set(mainSection, library, `^${version}`);
    else project.note(file, lineOfKey(text, mainSection), advice);
  }
  for (const [entry, libraries] of PEERS) {
    const users = inside.filter(([, output]) => entry.test(output));
    const missing = libraries.filter((library) => users.some(([name]) => project.rangeOf(name, library) === undefined));
    for (const library of missing.filter((each) => !imported.has(each)))
      set(mainSection, library, own.devDependencies[library]);
  }
  for (const [library, older, range] of MINIMUMS) {
    const outdated = DEPENDENCY_SECTIONS.filter((section) => older.test(String(sections[section]?.[library])));
    for (const section of outdated) set(section, library, range);
  }
  // The project may have installed mcpwire already, from a file or a git URL.
  const range = String(project.rangeOf(file, 'mcpwire') ?? `^${own.version}`);
  for (const section of used) {
    if (!sections[section]?.mcpwire) set(section, 'mcpwire', range);
    for (const name of officialIn(section)) {
      if (!leftovers.some((leftover) => mentionOf(name).test(leftover.text))) set(section, name, undefined);
    }
  }
  return text;
}

/** The libraries that files under a folder import and no package.json above them lists. */
function importedLibraries(project: Project, folder: string): Set<string> {
  const sources = [...project.sources.values()].filter(({ name }) => name.startsWith(folder));
  const libraries = sources.flatMap((source) =>
    source
      .all('ImportDeclaration', 'ImportExpression', ...CALLS)
      .flatMap((path) => stringOf(loadedBy(path) ?? child(path, 'source')) ?? [])
      .map(packageOf)
      .filter((library) => project.rangeOf(source.name, library) === undefined),
  );
  return new Set(libraries);
}
