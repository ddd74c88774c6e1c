// `ctx.locals`: what a server's `context` option makes for each request.

import { bindAsyncContext } from '../../util/async-context.js';
import { andThen, type MaybePromise } from '../../util/maybe-promise.js';
import type { ServerContext } from '../context.js';
import type { ServerOptions } from '../options.js';
import type { MadeLocals } from './call-state.js';
import { invocationOf } from './invocation.js';
import { DeveloperError } from './result.js';
import type { ServerCore } from './server-core.js';

type Fields = Record<string, unknown>;

/** The key under which a context, and any copy that middleware spreads from it, says where its locals come from. */
const MADE = Symbol('locals');

type WithLocals = ServerContext & { [MADE]?: MadeLocals };

/** The context with a server's locals, which are made once for a call. A mounted server gets a copy of the context. */
export function contextOn(server: ServerCore, ctx: WithLocals): MaybePromise<ServerContext> {
  const { options } = server;
  if (!options.context || ctx[MADE]?.options === options) return ctx;
  const { state, server: reached } = invocationOf(ctx);
  state.locals ??= new Map();
  const making = state.locals.get(options) ?? makeLocals(options, ctx);
  state.locals.set(options, making);
  return andThen(making, (made) => {
    const [locals] = made.copies;
    return Object.assign(server === reached ? ctx : { ...ctx }, { locals, [MADE]: made });
  });
}

/** `contextOn` for a context that outlives its request, such as a subscriber's. Locals that it has are made again. */
export async function freshContextOn(server: ServerCore, ctx: WithLocals): Promise<ServerContext> {
  if (ctx[MADE]?.options === server.options) await ctx[MADE].refresh();
  return contextOn(server, ctx);
}

/** Keeps the locals of a context that middleware passes on up to date, if they are a copy. */
export function followLocals(ctx: WithLocals): void {
  ctx[MADE]?.copies.add(Object(ctx.locals));
}

/** A copy of a context, with the locals of another. */
export function withLocalsOf(source: WithLocals, ctx: ServerContext): WithLocals {
  return { ...ctx, locals: source.locals, [MADE]: source[MADE] };
}

/** The call's context, with the client and credentials of the retry that brings an answer, if there is one. */
export function contextAfter(ctx: ServerContext, retry: ServerContext | undefined): ServerContext {
  return retry ? { ...ctx, ...retry, locals: ctx.locals, tool: ctx.tool } : ctx;
}

function makeLocals(options: ServerOptions, ctx: ServerContext): MaybePromise<MadeLocals> {
  const { isInMiddleware } = invocationOf(ctx).state;
  return andThen(options.context?.(ctx), (first) => {
    let latest = copyOf(first);
    const copies = new Set([{ ...latest }]);
    const refresh = async (retry?: ServerContext): Promise<void> => {
      const fresh = copyOf(await options.context?.(contextAfter(ctx, retry)));
      for (const locals of copies) update(locals, latest, fresh);
      latest = fresh;
    };
    // The `context` of a mounted server may read what middleware has put in an `AsyncLocalStorage`.
    return { options, copies, refresh: isInMiddleware ? bindAsyncContext(refresh) : refresh };
  });
}

/** Checks and copies what the `context` option returned, since it may return the same object to many requests. */
function copyOf(made: unknown): Fields {
  if (made && [Object.prototype, null].includes(Object.getPrototypeOf(made))) return { ...made };
  throw new DeveloperError('The context option must return a plain object, such as { user }');
}

/** Applies the changes from `old` to `fresh` to `locals`, except to fields that middleware has overwritten. */
function update(locals: Fields, old: Fields, fresh: Fields): void {
  for (const key in { ...old, ...fresh }) {
    if (!Object.is(locals[key], old[key])) continue;
    if (key in fresh) locals[key] = fresh[key];
    else delete locals[key];
  }
}
