import { PARSE_ERROR } from '../../protocol/errors.js';
import { FrameError } from '../../protocol/messages/frames.js';
import { didYouMean, EXIT, readCommandLine, usageError } from '../command-line.js';
import { CLIENT_OPTIONS, cancellation, withClient } from '../connect.js';
import { lintLists } from '../lint/items.js';
import { lintOAuth, lintOrigin } from '../lint/network.js';
import { printResult, type TokenCost, tokenCost } from '../lint/report.js';
import { type Finding, RULE_NAMES, type Rule, reporter } from '../lint/rules.js';
import { findTarget } from '../target.js';
import { printJson, warn } from '../terminal.js';

const OPTIONS = { ...CLIENT_OPTIONS, strict: { type: 'boolean' }, ignore: { type: 'string', multiple: true } } as const;

/** How many lines of non-protocol stdout are kept. A server that logs in a loop would otherwise fill the memory. */
const MAX_STRAY_LINES = 20;

/** `mcpwire lint`: connects to a server, and reports what hosts and model APIs would refuse. */
export async function run(line: string[]): Promise<void> {
  const { flags, words, rest } = readCommandLine(line, OPTIONS);
  const ignored = (flags.ignore ?? []).flatMap((names) => names.split(',')).map(ruleNamed);
  const target = await findTarget(words, rest, flags);
  const signal = cancellation(flags.timeout);
  const all: Finding[] = [];
  const report = reporter(all, 'server');
  const strayLines = new Set<string>();
  const onerror = (error: Error): void => {
    if ('url' in target || !(error instanceof FrameError)) warn(error);
    else if (strayLines.size < MAX_STRAY_LINES) strayLines.add(describeStray(error));
  };
  let tokens: TokenCost | undefined;
  try {
    const needsCredentials = 'url' in target && (await lintOAuth(target, signal, report));
    const work: Parameters<typeof withClient>[2] = async (client) => {
      tokens = tokenCost(await lintLists(client, signal, all));
      if ('url' in target) await lintOrigin(target, needsCredentials, signal, report);
    };
    await withClient(target, flags, work, { signal, onerror });
  } finally {
    // What was found so far is shown after a failure too, since it is often the cause.
    for (const message of strayLines) report('stray-output', message);
    const findings = all.filter(({ rule }) => !ignored.includes(rule));
    const errors = findings.filter(({ severity }) => severity === 'error').length;
    const result = { errors, warnings: findings.length - errors, findings, tokens };
    if (errors > 0 || (flags.strict && findings.length > 0)) process.exitCode = EXIT.failed;
    if (tokens || findings.length > 0) await (flags.json ? printJson(result) : printResult(result));
  }
}

function describeStray({ code, message }: FrameError): string {
  if (code === PARSE_ERROR) return `stdout has a line of text (${message.replace('Parse error: ', '')})`;
  return `stdout has JSON that is no JSON-RPC message, such as a log record (${message.replace(/^Invalid.*?: |;.*/g, '')})`;
}

function ruleNamed(name: string): Rule {
  const rule = RULE_NAMES.find((each) => each === name);
  if (rule) return rule;
  throw usageError(`There is no rule "${name}".${didYouMean(name, RULE_NAMES) || ` See ${RULE_NAMES.join(', ')}.`}`);
}
