import { type ExecFileOptions, execFile } from 'node:child_process';
import { join } from 'node:path';
import { root } from '../../scripts/manifest.js';

/** Runs a program with an empty stdin and resolves to its stdout. If it fails, the error holds all that it printed. */
export function run(program: string, args: string[], options: ExecFileOptions = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { cwd: root, ...options, encoding: 'utf8' }, (error, stdout) => {
      if (error) reject(new Error(`${error.killed ? 'It did not end by itself. ' : ''}${error.message}\n${stdout}`));
      else resolve(stdout);
    });
    child.stdin?.end();
  });
}

export function typeCheck(project: string): Promise<string> {
  return run(process.execPath, [join(root, 'node_modules/typescript/bin/tsc'), '-p', project, '--pretty', 'false']);
}
