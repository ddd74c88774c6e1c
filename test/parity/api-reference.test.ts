import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readEntries } from '../../scripts/manifest.js';
import { run } from '../project/run.js';

test('the API reference is generated with every value of every entry, and nothing internal', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'mcpwire-api-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await run(process.execPath, ['--import', 'tsx', 'scripts/api-reference.ts', join(folder, 'api.md')]);
  const page = readFileSync(join(folder, 'api.md'), 'utf8');

  for (const [entry, source] of Object.entries(readEntries())) {
    const section = page.split('\n## ').find((text) => text.startsWith(`mcpwire/${entry}\n`)) ?? '';
    const names = Object.keys(await import(resolve(source)));
    expect(
      names.filter((name) => !new RegExp(`\`${name}\\b`).test(section)),
      entry,
    ).toEqual([]);
  }
  expect(page).toMatch(/^\| `serveStdio\(source: ServerSource.*` \| function \| \w.+ \|$/m);
  expect(page).not.toContain('@internal');
});
