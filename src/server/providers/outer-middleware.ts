// Runs a server's middleware around the requests that a server mounted on it makes of itself: the call of a tool that
// is read as a resource, and the read of a resource that is called as a tool.

import type { JSONRPCRequest } from '../../protocol/types.js';
import { orUndefined } from '../../util/maybe-promise.js';
import type { ServerContext } from '../context.js';
import { invocationOf } from '../request/invocation.js';
import { withLocalsOf } from '../request/locals.js';
import { withParams } from '../request/run-handler.js';
import type { ServerCore } from '../request/server-core.js';
import { routedHandler } from './methods/item-methods.js';
import { runNestedOn, setNestedRunner } from './nested.js';
import type { Provider, RequestHandler } from './provider.js';
import { mountOf, type Router } from './router.js';

/** Records on a context that it passes from `outer`, through `provider`, to the mounted server `inner`. */
export function enterMount(inner: ServerCore, outer: Router, provider: Provider, entering: ServerContext): void {
  const swapsLocals = inner.options.context !== undefined;
  const isItem = (item: object, key: string): boolean =>
    mountOf(item)?.router.server === inner && mountOf(item)?.key === key;

  /** The name or URI by which the outer server offers an item of the inner one. Undefined if it has none. */
  async function outerKeyOf(isTool: boolean, key: string, ctx: ServerContext): Promise<string | undefined> {
    const known = isTool ? provider.tools?.known?.(ctx)?.find((tool) => isItem(tool, key)) : undefined;
    if (known) return known.key;
    const found = await orUndefined(() => outer.resolve(isTool ? 'tools' : 'resources', key, ctx));
    return found?.provider === provider && isItem(found.item, key) ? key : undefined;
  }

  setNestedRunner(entering, inner, async (request: JSONRPCRequest, ctx, handler) => {
    const isTool = request.method === 'tools/call';
    const field = isTool ? 'name' : 'uri';
    const key = String(request.params?.[field]);
    const outside = swapsLocals ? withLocalsOf(entering, ctx) : ctx;
    const outerKey = await outerKeyOf(isTool, key, outside);
    if (outerKey === undefined) return inner.runNested(request, ctx, handler);

    const run: RequestHandler = (passed, passedCtx) => {
      // Middleware has chosen another item.
      if (passed.params?.[field] !== outerKey) return routedHandler(outer, request.method).run(passed, passedCtx);
      const { state } = invocationOf(ctx);
      state.defaultTimeoutMs = outer.server.options.timeoutMs ?? state.defaultTimeoutMs;
      const inside = swapsLocals ? withLocalsOf(ctx, passedCtx) : { ...passedCtx };
      return inner.runNested(withParams(passed, { [field]: key }), inside, handler);
    };
    return runNestedOn(outer.server, withParams(request, { [field]: outerKey }), outside, { run });
  });
}
