// The manifest.json of a .mcpb bundle, and the server.json of the MCP registry.
import { createHash } from 'node:crypto';
import type { Tool } from '../../protocol/types.js';
import { usageError } from '../command-line.js';
import { oneLine } from '../terminal.js';
import type { Project } from './package.js';

const REGISTRY_SCHEMA = 'https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json';
const LONGEST_DESCRIPTION = 100;

export const PLACEHOLDER_NAMESPACE = 'com.example';

export function versionOf({ manifest: { version = '' } }: Project): string {
  if (/^\d+\.\d+\.\d+([-+][\w.+-]+)?$/.test(version)) return version;
  throw usageError('Give package.json a "version", such as "1.0.0".');
}

/** The owner and the name of the project's repository, if it is on GitHub. */
function githubRepository({ manifest: { repository } }: Project): { owner: string; url: string } | undefined {
  const address = typeof repository === 'object' ? repository.url : repository;
  const [, owner, name] =
    /^(?:github:|.*[/@]github\.com[:/])?([a-z\d-]+)\/([\w.-]+?)(?:\.git)?\/?(?:#.*)?$/i.exec(address ?? '') ?? [];
  return owner ? { owner, url: `https://github.com/${owner}/${name}` } : undefined;
}

export function registryName(project: Project): string {
  const owner = githubRepository(project)?.owner;
  const name = project.manifest.mcpName ?? `${owner ? `io.github.${owner}` : PLACEHOLDER_NAMESPACE}/${project.name}`;
  if (/^[a-z\d.-]+\/[\w.-]+$/i.test(name) && name.length <= 200) return name;
  throw usageError(`"mcpName" in package.json must be like "io.github.you/notes", not "${name}".`);
}

export function bundleManifest(
  project: Project,
  entry: string,
  args: string[],
  variables: string[],
  tools: Tool[],
): object {
  const { author, description, license } = project.manifest;
  const authorName = (typeof author === 'object' ? author.name : author)?.replace(/\s*[<(].*/, '');
  const byVariable = (value: (name: string) => unknown): object =>
    Object.fromEntries(variables.map((name) => [name, value(name)]));
  return {
    manifest_version: '0.3',
    name: project.name,
    version: versionOf(project),
    description: description || project.name,
    author: { name: authorName || githubRepository(project)?.owner || project.name },
    license,
    server: {
      type: 'node',
      entry_point: entry,
      mcp_config: {
        command: 'node',
        args: [`\${__dirname}/${entry}`, ...args],
        env: byVariable((name) => `\${user_config.${name}}`),
      },
    },
    tools: tools.map((tool) => ({ name: tool.name, description: tool.description })),
    user_config: byVariable((name) => ({
      type: 'string',
      title: name,
      description: `The value of ${name}`,
      required: true,
      sensitive: true,
    })),
    compatibility: { runtimes: { node: '>=20.18.0' } },
  };
}

/** Where a GitHub release of this version would have a file. */
export function releaseUrl(project: Project, file: string): string | undefined {
  const repository = githubRepository(project);
  return repository && `${repository.url}/releases/download/v${versionOf(project)}/${file}`;
}

/** Builds server.json. `url` is where the archive can be downloaded or, without an archive, where the service runs. */
export function registryEntry(
  project: Project,
  url: string | undefined,
  variables: string[],
  archive?: Uint8Array,
): object {
  const repository = githubRepository(project);
  const letters = [...(oneLine(project.manifest.description ?? '') || project.name)];
  const fits = letters.length <= LONGEST_DESCRIPTION;
  const download = archive && {
    registryType: 'mcpb',
    identifier: url,
    fileSha256: createHash('sha256').update(archive).digest('hex'),
    transport: { type: 'stdio' },
    environmentVariables: variables.map((name) => ({ name, isRequired: true, isSecret: true })),
  };
  return {
    $schema: REGISTRY_SCHEMA,
    name: registryName(project),
    description: (fits ? letters : [...letters.slice(0, LONGEST_DESCRIPTION - 1), '…']).join(''),
    version: versionOf(project),
    repository: repository && { url: repository.url, source: 'github' },
    ...(url && (download ? { packages: [download] } : { remotes: [{ type: 'streamable-http', url }] })),
  };
}
