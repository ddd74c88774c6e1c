// Handler types, handler validation and argument completion, shared by tools, prompts and resources.

import { paramsOf } from '../../protocol/messages/check.js';
import type { CompleteRequest } from '../../protocol/types.js';
import { type CompletableSchema, completable as markCompletable } from '../../schema/completable.js';
import type { InferOutput } from '../../schema/infer.js';
import type { StandardSchemaV1, UserSchema } from '../../schema/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { ServerContext } from '../context.js';
import type { RequestHandler } from '../providers/provider.js';

export type OptionalSchema = UserSchema | undefined;

/** A handler takes `(args, ctx)`, or only `(ctx)` where there is no schema for arguments. */
export type Callback<Input extends OptionalSchema, Outcome, Context = ServerContext> = [Input] extends [UserSchema]
  ? (args: InferOutput<Input>, ctx: Context) => MaybePromise<Outcome>
  : (ctx: Context) => MaybePromise<Outcome>;

/** A handler whose arguments have been validated by its schema. */
export type AnyCallback = (first: never, ctx: ServerContext) => unknown;

/** Suggests values, given what was typed so far, the arguments that are already filled in, and the request's context. */
type Completer<Value, Locals> = (
  value: Value,
  context: { arguments?: Record<string, string> } | undefined,
  ctx: ServerContext<Locals>,
) => MaybePromise<Value[]>;

export type CompleteResourceTemplateCallback<Locals = unknown> = Completer<string, Locals>;
export type CompleteCallback<T extends StandardSchemaV1 = StandardSchemaV1, Locals = unknown> = Completer<
  StandardSchemaV1.InferInput<T>,
  Locals
>;

/**
 * Gives an argument suggestions. A Zod or Valibot schema is copied, so it can be reused with other ones.
 *
 * @example
 * const team = completable(z.string(), (typed) => teams.filter((name) => name.startsWith(typed)));
 */
export const completable = markCompletable as <T extends StandardSchemaV1, Locals = unknown>(
  schema: T,
  complete: CompleteCallback<T, Locals>,
) => CompletableSchema<T>;

export function checkedCallback(name: unknown, callback: unknown): AnyCallback {
  if (typeof name !== 'string' || name === '') throw new TypeError('A tool, resource or prompt needs a name');
  if (typeof callback !== 'function') throw new TypeError(`"${name}" needs its options, then its handler`);
  return callback as AnyCallback;
}

const MAX_COMPLETIONS = 100;

/** Answers `completion/complete` with the callback for the argument that is being typed. */
export function completionHandler(completerFor: (argument: string) => unknown): RequestHandler {
  return async (request, ctx) => {
    const { argument, context } = paramsOf<CompleteRequest>(request);
    const completer = completerFor(argument.name) as CompleteResourceTemplateCallback | undefined;
    const found = (await completer?.(argument.value, context, ctx)) ?? [];
    const values = found.slice(0, MAX_COMPLETIONS).map(String);
    return { completion: { values, total: found.length, hasMore: found.length > MAX_COMPLETIONS } };
  };
}
