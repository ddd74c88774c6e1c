import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { root } from '../../../scripts/manifest.js';
import { run } from '../../project/run.js';

/** Commits the work tree as it is to a new repository, so that what is tested does not depend on what is committed. */
export async function snapshot(folder: string): Promise<string> {
  const listed = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of listed.split('\0').filter((name) => name && existsSync(join(root, name)))) {
    cpSync(join(root, file), join(folder, file));
  }
  const git = (...args: string[]): Promise<string> => run('git', args, { cwd: folder });
  await git('init');
  await git('add', '.');
  await git(
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@localhost',
    'commit',
    '--quiet',
    '--no-gpg-sign',
    '-m',
    'Snapshot',
  );
  return folder;
}

/** Builds and packs the project into `folder`, and resolves to the tarball. */
export async function pack(folder: string): Promise<string> {
  const printed = await run('npm', ['pack', '--silent', '--pack-destination', folder]);
  return join(folder, String(printed.trim().split('\n').at(-1)));
}

/** Installs mcpwire from `source` in a new, empty project, and adds the programs of this suite. */
export async function install(source: string, folder: string): Promise<string> {
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ private: true }));
  await run('npm', ['install', '--no-audit', '--no-fund', '--prefer-offline', source], { cwd: folder });
  cpSync(fileURLToPath(new URL('programs', import.meta.url)), folder, { recursive: true });
  return folder;
}

/** Lends an installed project some of our own development packages, in place of a second install. */
export function lend(packages: string[], folder: string): void {
  for (const name of packages) {
    const link = join(folder, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(root, 'node_modules', name), link, 'dir');
  }
}
