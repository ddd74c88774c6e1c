// Terminal output and prompts. All output passes through here, which escapes control characters in untrusted text.
import { createInterface } from 'node:readline';
import { stripVTControlCharacters, styleText } from 'node:util';
import { escapeControls } from '../protocol/debug.js';
import { toError } from '../protocol/errors.js';
import type { Progress } from '../protocol/types.js';

export type Text = string | [style: 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan', text: string];

const CLEAR_LINE = '\r\u001b[K';
const BAR_WIDTH = 20;

let showsProgress = false;
let question: AbortController | undefined;

function render(parts: Text[], stream: NodeJS.WriteStream): string {
  const clean = (text: string): string => escapeControls(stripVTControlCharacters(text).replace(/\r\n?/g, '\n'));
  return parts
    .map((part) => (typeof part === 'string' ? clean(part) : styleText(part[0], clean(part[1]), { stream })))
    .join('');
}

/** Collapses whitespace, so that a server's text cannot fake extra lines of output. */
export function oneLine(text: string): string {
  return text.replace(/\s+/g, ' ').trim();
}

function writeLine(text: string): Promise<void> {
  clearProgress();
  return new Promise((resolve, reject) => {
    process.stdout.write(text.endsWith('\n') ? text : `${text}\n`, (error) => (error ? reject(error) : resolve()));
  });
}

export function print(...parts: Text[]): Promise<void> {
  return writeLine(render(parts, process.stdout));
}

/** Prints JSON with control characters written as `\u` escapes. */
export function printJson(value: unknown, indent = 2): Promise<void> {
  return writeLine(escapeControls(JSON.stringify(value, undefined, indent)));
}

export function writeStderr(...parts: Text[]): void {
  clearProgress();
  process.stderr.write(render(parts, process.stderr));
}

export function note(...parts: Text[]): void {
  writeStderr(...parts, '\n');
}

/** An error's text, without the end of a child's stderr, which has been shown as it came. */
export function messageOf(problem: unknown): string {
  return toError(problem).message.replace(/ Its last output:\n.*/s, '');
}

export function warn(problem: unknown): void {
  note(['yellow', messageOf(problem)]);
}

export function showProgress({ progress, total, message = '' }: Progress): void {
  const { stderr } = process;
  if (!stderr.isTTY || process.env.TERM === 'dumb' || question) return;
  const share = total ? Math.max(0, Math.min(1, progress / total)) : 0;
  const bar = `${'█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')} ${Math.floor(share * 100)}%`;
  const line = render([['cyan', total ? bar : `${progress} …`], ` ${oneLine(message.slice(0, 200))}`], stderr);
  // With wrapping off, the terminal clips the line, however wide its characters are.
  stderr.write(`${CLEAR_LINE}\u001b[?7l${line}\u001b[?7h`);
  showsProgress = true;
}

function clearProgress(): void {
  if (showsProgress) process.stderr.write(CLEAR_LINE);
  showsProgress = false;
}

export function hasTerminal(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/** Resolves with the line that the user types, or undefined after Ctrl+D or when the prompt is cancelled. */
export function prompt(text: string, signal?: AbortSignal): Promise<string | undefined> {
  if (signal?.aborted) return Promise.resolve(undefined);
  clearProgress();
  question = new AbortController();
  const withdrawn = AbortSignal.any(signal ? [signal, question.signal] : [question.signal]);
  const reader = createInterface({ input: process.stdin, output: process.stderr, signal: withdrawn });
  reader.on('SIGINT', () => {
    reader.close();
    process.emit('SIGINT', 'SIGINT');
  });
  return new Promise((resolve) => {
    let answer: string | undefined;
    reader.question(render([text], process.stderr), (line) => {
      answer = line.trim();
      reader.close();
    });
    reader.once('close', () => {
      question = undefined;
      if (answer === undefined) note();
      resolve(answer);
    });
  });
}

export function withdrawPrompt(): void {
  question?.abort();
}
