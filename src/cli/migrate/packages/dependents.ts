/** Finds the libraries that exchange servers or clients of the official SDK with the project. */
import { join } from 'node:path';
import { officialModule, SCOPE } from '../names.js';
import { DEPENDENCY_SECTIONS, type Manifest, type Project } from '../project.js';
import { installedManifest } from './json.js';

export interface Dependent {
  name: string;
  /** The package.json that lists it. */
  manifest: Manifest;
  /** The official packages that it takes, by their short names. `sdk` is v1. */
  packages: string[];
  /** Those of them that it cannot run without. */
  required: string[];
}

export const EXT_APPS = `${SCOPE}ext-apps`;

/** The libraries that are tested with aliases, and what they take if they are not installed yet. */
export const TESTED = new Map([
  ['mcp-handler', ['server']],
  ['agents', ['server', 'client']],
  ['@rekog/mcp-nest', ['server', 'core', 'node']],
  [EXT_APPS, ['server', 'client', 'core']],
  ['@langchain/mcp-adapters', ['client', 'core']],
]);

export function findDependents(project: Project): Dependent[] {
  return project.manifests.flatMap((manifest) => {
    const listed = Object.assign({}, ...DEPENDENCY_SECTIONS.map((section) => manifest.sections[section]));
    return Object.keys(listed)
      .filter((name) => !officialModule(name) && project.isThirdParty(manifest.file, name))
      .map((name) => ({ name, manifest, ...needsOf(join(project.root, manifest.file), name, String(listed[name])) }))
      .filter(({ packages }) => packages.length > 0);
  });
}

/** The official packages that a library shares with the project: its peers, and a tested one's dependencies too. */
function needsOf(from: string, name: string, range: string): Pick<Dependent, 'packages' | 'required'> {
  const installed = installedManifest(from, name);
  const known = TESTED.get(name);
  if (!installed) {
    const isForV1 = name !== 'agents' && /^[~^]?[01]\b/.test(range);
    const packages = known && isForV1 ? ['sdk'] : (known ?? []);
    return { packages, required: packages };
  }
  const names = Object.keys({ ...installed.peerDependencies, ...(known && installed.dependencies) });
  const isOptional = (each: string): boolean => Object(installed.peerDependenciesMeta?.[each]).optional === true;
  const shortNames = (list: string[]): string[] => list.flatMap((each) => officialModule(each) ?? []);
  // The optional peers of a tested library are those that its helpers for servers and clients need.
  const required = names.filter((each) => !isOptional(each) || (known && officialModule(each) !== 'sdk'));
  return { packages: shortNames(names), required: shortNames(required) };
}
