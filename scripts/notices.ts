import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readManifest } from './manifest.js';

const PACKAGE_FOLDER = /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/;

/** The licence text of every package that one of the bundled modules came from. */
export function licenceNotices(moduleIds: string[]): string {
  const folders = new Set(moduleIds.flatMap((id) => PACKAGE_FOLDER.exec(id) ?? []));
  const notices = [...folders].map(noticeOf).sort();
  return ['# Third-party notices', 'The files in this folder include code from these packages.', ...notices].join(
    '\n\n',
  );
}

function noticeOf(folder: string): string {
  const { name, version, license } = readManifest(folder);
  const file = readdirSync(folder).find((candidate) => /^licen[cs]e/i.test(candidate));
  if (!file) throw new Error(`${name} cannot be bundled: it has no licence file to ship with its code`);
  return `## ${name} ${version} (${license})\n\n${readFileSync(join(folder, file), 'utf8').trim()}\n`;
}
