// What the router adds to the call of a tool from any provider: `ctx.tool`, and the time limit.

import { ToolError, toError } from '../../../protocol/errors.js';
import type { Result } from '../../../protocol/types.js';
import { andThen, type MaybePromise, orUndefined } from '../../../util/maybe-promise.js';
import { memoize } from '../../../util/memo.js';
import type { ToolInfo } from '../../context.js';
import type { Invocation } from '../../request/invocation.js';
import type { Found, LocalTool } from '../provider.js';
import { mountOf } from '../router.js';

/** The annotations in a tool's definition. A tool that cannot be described has none. */
const listedAnnotations = /* @__PURE__ */ memoize((tool: LocalTool) =>
  orUndefined(() => andThen(tool.definition?.(), (definition) => definition?.annotations)),
);

/** Makes `ctx.tool` for a tool that the router has found. */
export function toolInfo(found: Found<'tools'>): MaybePromise<ToolInfo> {
  const item: LocalTool = found.item;
  // A transform may have replaced the name, the definition or the scopes.
  const { info, definition } = item.described ?? {};
  const isAsMade = info?.name === item.key && definition === item.definition;
  if (isAsMade && !item.scopes && !found.provider.scopes) return info;

  const mount = mountOf(item);
  const route = [found, ...(mount ? mount.router.knownRoute('tools', mount.key) : [])];
  const scopes = [...new Set(route.flatMap((step) => [...(step.provider.scopes ?? []), ...(step.item.scopes ?? [])]))];
  const annotations = isAsMade ? info.annotations : listedAnnotations(item);
  return andThen(annotations, (listed = {}) => ({ name: item.key, annotations: listed, scopes }));
}

/** Rejects, and aborts the call's signal, if a tool outlasts its time limit. The wait for an answer is not counted. */
export function withinTimeLimit(tool: LocalTool, invocation: Invocation, outcome: Promise<Result>): Promise<Result> {
  const { state } = invocation;
  // A mounted server applies the limit itself.
  const limitMs = tool.timeoutMs ?? (tool.task || mountOf(tool) ? undefined : state.defaultTimeoutMs);
  if (limitMs === undefined || limitMs === Number.POSITIVE_INFINITY) return outcome;
  return new Promise((resolve, reject) => {
    const cancel = state.deadlines.add(limitMs, () => {
      cancel();
      if (tool.timeoutMs === undefined && invocation.current.origin.task) return;
      const error = new ToolError(
        `The tool ${tool.key} did not finish within ${limitMs} ms. Some of its work may have been done.`,
      );
      reject(error);
      invocation.abort(error);
      outcome.catch((late) => invocation.reportUnlessAbort(toError(late)));
    });
    invocation.onEnd(cancel);
    outcome.then(resolve, reject).then(cancel);
  });
}
