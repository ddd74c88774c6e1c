import { clip } from '../../protocol/messages/issues.js';
import { oneLine, print } from '../terminal.js';
import type { Item } from './items.js';
import { type Finding, RULE_NAMES } from './rules.js';

export interface TokenCost {
  total: number;
  /** The costliest first. */
  tools: { name: string; tokens: number }[];
}

export interface LintResult {
  findings: Finding[];
  errors: number;
  warnings: number;
  /** Absent if the tools could not be listed. */
  tokens?: TokenCost;
}

const SHOWN = 10;
const LONGEST_LINE = 300;

/** Estimates what a model is sent for each tool: a token for four ASCII characters, and one for any other. */
export function tokenCost(items: Item[]): TokenCost {
  const tools = items.map(({ name, description, inputSchema }) => {
    const text = JSON.stringify({ name, description, inputSchema });
    const ascii = text.replace(/[^ -~]/g, '').length;
    return { name: typeof name === 'string' ? name : '', tokens: Math.ceil(ascii / 4) + text.length - ascii };
  });
  return {
    total: tools.reduce((sum, { tokens }) => sum + tokens, 0),
    tools: tools.sort((a, b) => b.tokens - a.tokens),
  };
}

/** Prints the cost, and then the findings by rule. Errors come last, where a terminal still shows them. */
export async function printResult({ findings, errors, warnings, tokens }: LintResult): Promise<void> {
  if (tokens) {
    await print(['bold', `About ${count(tokens.total, 'token')} for ${count(tokens.tools.length, 'tool')}`]);
    await printRows(tokens.tools.map((tool) => `${String(tool.tokens).padStart(6)}  ${shorten(tool.name)}`));
  }
  for (const severity of ['warning', 'error']) {
    for (const rule of RULE_NAMES) {
      const group = findings.filter((finding) => finding.rule === rule && finding.severity === severity);
      if (!group[0]) continue;
      await print('\n', [severity === 'error' ? 'red' : 'yellow', severity], ' ', ['bold', rule]);
      await printRows(group.map(({ subject, message }) => `${shorten(subject)}: ${shorten(message)}`));
      await print(['cyan', `  Fix: ${group[0].remedy}`]);
    }
  }
  await print(`\n${count(errors, 'error')}, ${count(warnings, 'warning')}.`);
}

async function printRows(rows: string[]): Promise<void> {
  for (const row of rows.slice(0, SHOWN)) await print(`  ${row}`);
  if (rows.length > SHOWN) await print(['dim', `  and ${rows.length - SHOWN} more, which --json shows`]);
}

function shorten(text: string): string {
  return oneLine(clip(text, LONGEST_LINE));
}

function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}
