import { toError } from '../../protocol/errors.js';
import type { Result, ServerContext } from '../../server/index.js';
import type { ToolMiddleware } from './types.js';

/** One tool call. It has neither the result nor the text of an error, since either may repeat a secret. */
export interface AuditEntry {
  /** When the call began, in ISO 8601. */
  time: string;
  tool: string;
  arguments: unknown;
  /** `'input_required'` is a round that ended with a question. The retry has an entry of its own. */
  outcome: 'ok' | 'error' | 'cancelled' | 'input_required';
  durationMs: number;
  issuer?: string | undefined;
  subject?: string | undefined;
  clientId?: string | undefined;
  taskId?: string | undefined;
}

export interface AuditLogOptions<Context extends ServerContext = ServerContext> {
  /** Gets each entry before the caller gets the result. By default it writes a line of JSON to stderr. */
  write?: (entry: AuditEntry, ctx: Context) => unknown;
  /** Names of arguments to hide, at any depth, besides those that look like a password, key or token. */
  redact?: readonly (string | RegExp)[];
}

const SECRET_NAME = /pass(word|wd|phrase|code)|secret|token$|(api|access|private)key|authorization|cookie|credential/;
const LONGEST_TEXT = 1000;

/**
 * Records who called which tool with what, and how it ended. Add it first, so that it also sees the calls that later
 * middleware refuses.
 *
 * @example
 * server.use('tools/call', auditLog({ redact: ['iban'], write: (entry) => logger.info(entry) }));
 */
export function auditLog<Context extends ServerContext = ServerContext>(
  options: AuditLogOptions<Context> = {},
): ToolMiddleware<Context> {
  const { write = writeToStderr, redact = [] } = options;
  const isSecret = (name: string): boolean =>
    SECRET_NAME.test(plain(name)) ||
    redact.some((each) => (typeof each === 'string' ? plain(each) === plain(name) : name.search(each) >= 0));
  const hide = (name: string, value: unknown): unknown => {
    if (isSecret(name)) return '[redacted]';
    if (typeof value !== 'string' || value.length <= LONGEST_TEXT) return value;
    return `${value.slice(0, LONGEST_TEXT)}… (${value.length} characters)`;
  };

  return async ({ params }, ctx, next) => {
    const startedAt = Date.now();
    // Copied now, since a handler may change its arguments.
    const args: unknown = JSON.parse(JSON.stringify(params.arguments ?? {}, hide));
    let outcome: AuditEntry['outcome'] = 'error';
    try {
      const result = await next();
      outcome = outcomeOf(result);
      return result;
    } finally {
      const { issuer, subject, clientId } = ctx.http?.authInfo ?? {};
      const entry: AuditEntry = {
        time: new Date(startedAt).toISOString(),
        tool: params.name.slice(0, LONGEST_TEXT),
        arguments: args,
        outcome: outcome === 'error' && ctx.mcpReq.signal.aborted ? 'cancelled' : outcome,
        durationMs: Date.now() - startedAt,
        issuer,
        subject,
        clientId,
        taskId: ctx.taskId,
      };
      try {
        await write(entry, ctx);
      } catch (error) {
        // The call's work is done, so it must not fail now. The entry must not be lost either.
        writeToStderr({ ...entry, writeError: toError(error).message });
      }
    }
  };
}

function outcomeOf({ isError, resultType }: Result): AuditEntry['outcome'] {
  if (resultType === 'input_required') return resultType;
  return isError ? 'error' : 'ok';
}

/** Normalizes a name, so that `API-Key`, `api_key` and `apiKey` compare equal. */
function plain(name: string): string {
  return name.toLowerCase().replace(/[-_\s]/g, '');
}

function writeToStderr(entry: object): void {
  console.error(JSON.stringify(entry));
}
