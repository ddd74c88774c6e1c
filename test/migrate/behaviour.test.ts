import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { migrateProject } from '../../src/cli/migrate/index.js';
import { createProject } from './support.js';

const { paths } = JSON.parse(readFileSync('tsconfig.json', 'utf8')).compilerOptions;
const node = (dir: string, ...args: string[]) => promisify(execFile)(process.execPath, args, { cwd: dir });
const run = async (dir: string) => JSON.parse((await node(dir, '--import', 'tsx', 'main.ts')).stdout);

test.each(['zod', 'zod3'])('a v1 server and client with %s compile and do the same afterwards', async (zod) => {
  const sample = (name: string) => readFileSync(`test/migrate/sample/${name}`, 'utf8').replace("'zod'", `'${zod}'`);
  const dir = createProject({
    'package.json': '{ "type": "module" }',
    'main.ts': sample('main.ts'),
    'server.ts': sample('server.ts'),
  });
  symlinkSync(resolve('node_modules'), join(dir, 'node_modules'), 'junction');
  const entries = Object.entries<string[]>(paths).map(([entry, files]) => [entry, files.map((file) => resolve(file))]);
  const tsconfig = { extends: resolve('tsconfig.json'), compilerOptions: { paths: Object.fromEntries(entries) } };
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify({ ...tsconfig, include: ['*.ts'] }));

  const before = await run(dir);
  expect(before).toEqual(expect.arrayContaining(['progress 1', 'timeout', 'invalid note://n/7']));
  const { notes } = await migrateProject(dir);
  expect(notes.filter(({ level }) => level === 'manual')).toEqual([]);
  expect(readFileSync(join(dir, 'main.ts'), 'utf8') + readFileSync(join(dir, 'server.ts'))).not.toContain('@model');
  expect(await run(dir)).toEqual(before);
  const { stdout } = await node(dir, resolve('node_modules/typescript/bin/tsc')).catch((failure) => failure);
  expect(stdout.split('\n').filter((line: string) => /^\w/.test(line))).toEqual([]);
});
