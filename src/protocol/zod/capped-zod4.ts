// Validates a large value with a user's Zod 4 schema. It is loaded when the first such value arrives.

import { type $ZodType, isRecursiveSchema, type ParsePayload } from 'zod/v4/core';
import { all, andThen, isPromise, type MaybePromise } from '../../util/maybe-promise.js';
import { memoize } from '../../util/memo.js';
import { Batches, inBatches, needsBatches } from './batches.js';
import { branchPicker } from './branches.js';
import { type Budget, COST } from './budget.js';
import { countingHeld } from './held-issues.js';
import type { Definition, Run, Verdict } from './internals.js';
import {
  cappedRunner,
  copyParts,
  definitionOf,
  hasCallbacks,
  isCut,
  restUnchecked,
  trackIntersection,
  trackIssues,
  withParts,
  withRun,
} from './internals.js';
import { spendOnMerge } from './merge-cost.js';

interface Batchable {
  /** Undefined for a value of another type. */
  itemsOf(value: unknown): unknown[] | undefined;
  from(items: unknown[]): unknown;
}

const BATCHABLE: Record<string, Batchable> = {
  array: { itemsOf: (value) => (Array.isArray(value) ? value : undefined), from: (items) => items },
  set: { itemsOf: (value) => (value instanceof Set ? [...value] : undefined), from: (items) => new Set(items) },
  map: {
    itemsOf: (value) => (value instanceof Map ? [...value] : undefined),
    from: (items) => new Map(items as [unknown, unknown][]),
  },
};
const CONTAINERS = /^(array|object|record|tuple|map|set)$/;

const runCopy = /* @__PURE__ */ cappedRunner(gate, meter);
const mayBeAsync = /* @__PURE__ */ memoize((schema: $ZodType) => hasCallbacks(schema, true));
const budgetOf = (context: object): Budget => (context as { budget: Budget }).budget;

export function runZod4Capped(schema: $ZodType, value: unknown, budget: Budget): MaybePromise<Verdict> {
  const context = { async: mayBeAsync(schema), budget };
  return andThen(runCopy(schema, value, context), (verdict) => budget.settle(verdict));
}

/**
 * Whether a schema, which is not recursive, may pass all the items of a large collection to one `Promise.all`. If that
 * call is interrupted, V8 takes quadratic time to settle the items that it had reached.
 */
export const awaitsInBulk: (schema: $ZodType) => boolean = /* @__PURE__ */ memoize((schema: $ZodType): boolean => {
  const definition = definitionOf(schema);
  const { type, rest, catchall, valueType } = definition;
  let isFound = hasCallbacks([rest, catchall, type === 'record' && valueType], true);
  const visit = (part: $ZodType): $ZodType => {
    isFound ||= awaitsInBulk(part);
    return part;
  };
  // Fields and the target of a lazy schema are visited when they are read.
  const { shape, getter } = copyParts(definition, visit, (item) => item);
  Object.values(shape ?? {});
  if (typeof getter === 'function') getter();
  return isFound;
});

/** Wraps an item schema to skip the rest of a failed collection, and to start asynchronous items in batches. */
function gate(item: $ZodType, part: string, parent: Definition): $ZodType {
  const batches = new Batches();
  const runItem = countingHeld(item, part, parent);
  let mayWait: boolean | undefined;
  return withRun(item, (payload, context) => {
    const budget = budgetOf(context);
    if (isCut(context)) return payload;
    const { collection } = budget;
    if (!budget.spend(1)) {
      collection.isCut = true;
      return failed(payload);
    }
    if (!context.async) return item._zod.run(payload, context);
    mayWait ??= hasCallbacks(item);
    if (!mayWait) return runItem(payload, context, collection);
    return batches.run(collection, budget, () => {
      if (collection.isCut) return payload;
      // The first item that is skipped fails, which stops outer refinements.
      collection.isCut = budget.isSpent || collection.issues.length >= collection.cap;
      return collection.isCut ? failed(payload) : runItem(payload, context, collection);
    });
  });
}

/** Makes a copied schema charge its work to the budget. */
function meter(copy: $ZodType, original: $ZodType): $ZodType {
  const { type, shape, discriminator, checks, transform, fn, element, keyType, valueType } = definitionOf(original);
  let run: Run = copy._zod.run.bind(copy._zod);
  const kind = BATCHABLE[String(type)];
  if (kind && hasCallbacks([element, keyType, valueType])) run = batched(copy, kind);
  if (type === 'intersection') run = merging(copy);
  if (CONTAINERS.test(String(type)) && isRecursiveSchema(original)) run = recursive(run);
  if (type === 'object') run = chargedForIssues(run, Object.keys(shape as object).length);
  if (type === 'object') run = charged(run, Object.keys(shape as object).length);
  if (type === 'tuple') run = chargedForItems(run);
  if (type === 'intersection' || type === 'lazy') run = charged(run, 1);
  if (type === 'union' && !discriminator) run = narrowed(copy, original);
  if (type === 'catch') run = withParts(copy, { innerType: branch(definitionOf(copy).innerType as $ZodType) })._zod.run;
  const callbacks = Array.isArray(checks) ? checks.filter((check) => hasCallbacks(check)).length : 0;
  if (callbacks > 0 || transform || type === 'custom' || (fn && hasCallbacks(original)))
    run = tracked(run, callbacks || 1);
  if (copy === original) return hasCallbacks(original) ? withRun(original, run) : original;
  copy._zod.run = run;
  return copy;
}

/** Makes a list, set or map parse its items in batches. Its own checks still see the whole. */
function batched(collection: $ZodType, kind: Batchable): Run {
  const parseItems = trackIssues(withParts(collection, { checks: [] })._zod.run);
  const parseWhole = collection._zod.parse;
  const mostItems = mostItemsOf(collection);
  collection._zod.parse = (payload, context) => {
    const { value: input, issues } = payload;
    const items = kind.itemsOf(input);
    // Zod refuses a collection that is too large before it runs any callback on the items.
    if (items && items.length > mostItems) return parseWhole(payload, context);
    if (!needsBatches(items)) return parseItems(payload, context);
    const budget = budgetOf(context);
    if (items !== input && !budget.spend(items.length * COST.hashedItem)) return failed(payload);
    const output = items.slice();
    const done = inBatches(items, (batch, start) => {
      if (issues.length >= budget.issueCap || budget.isSpent) {
        issues.push(restUnchecked(input));
        return false;
      }
      return andThen(parseItems({ value: kind.from(batch), issues: [] }, context), (result) => {
        const parsed = kind.itemsOf(result.value) ?? [];
        // A set or map is shorter if its items became equal. A repeated item changes nothing in it.
        for (const index of batch.keys()) output[start + index] = parsed[Math.min(index, parsed.length - 1)];
        for (const issue of result.issues) {
          const [index, ...below] = issue.path ?? [];
          const isIndexed = index !== undefined && items === input;
          issues.push(isIndexed ? { ...issue, path: [start + Number(index), ...below] } : issue);
        }
        return true;
      });
    });
    return andThen(done, () => Object.assign(payload, { value: kind.from(output) }));
  };
  return collection._zod.def.checks?.length ? collection._zod.run : collection._zod.parse;
}

function mostItemsOf(collection: $ZodType): number {
  const checks = ((definitionOf(collection).checks ?? []) as $ZodType[]).map(definitionOf);
  return Math.min(...checks.map(({ maximum, length, size }) => Number(maximum ?? length ?? size ?? Infinity)));
}

/** Makes an intersection pay for merging the outputs of its sides, and skip the merge if it cannot. */
function merging(intersection: $ZodType): Run {
  const { left, right } = definitionOf(intersection) as Record<'left' | 'right', $ZodType>;
  // Zod starts the right side as soon as the left side returns.
  const started: MaybePromise<ParsePayload>[] = [];
  const runLeft: Run = (payload, context) => {
    started[0] = left._zod.run(payload, context);
    return started[0];
  };
  const runRight: Run = (payload, context) =>
    andThen(all([...started.splice(0), right._zod.run(payload, context)]), (results) => {
      const [first, second] = results as [ParsePayload, ParsePayload];
      if (spendOnMerge(first.value, second.value, budgetOf(context), intersection._zod.version.minor)) return second;
      second.value = first.value;
      return failed(second);
    });
  const parts = { left: withRun(left, runLeft), right: withRun(right, runRight) };
  return trackIntersection(withParts(intersection, parts)._zod.run);
}

/** Charges for a list or object of a recursive schema. */
function recursive(run: Run): Run {
  return (payload, context) => {
    // An older Zod has no table, and `isRecursiveSchema` may be true for any of its objects.
    if (!('~memo' in context)) return run(payload, context);
    const budget = budgetOf(context);
    if (typeof payload.value === 'object' && !budget.spend(COST.recursiveNode)) return failed(payload);
    const result = run(payload, context);
    if (isPromise(result)) budget.spend(COST.waitingNode);
    return result;
  };
}

/** Charges for an object's failed fields. Items that wait together all fail before their collections can stop them. */
function chargedForIssues(run: Run, fields: number): Run {
  return (payload, context) => {
    const budget = budgetOf(context);
    const result = run(payload, context);
    // The first is free, since that is how a branch of a union usually fails on a valid value.
    const failures = Math.min(payload.issues.length, fields) - 1;
    if (failures > 0 && budget.hasWaited) budget.spend(failures * COST.heldIssue);
    return result;
  };
}

function charged(run: Run, fields: number): Run {
  return (payload, context) => (budgetOf(context).spendOnFields(fields) ? run(payload, context) : failed(payload));
}

/** Charges for a tuple's items in advance, since Zod visits each of them even when their checks are skipped. */
function chargedForItems(run: Run): Run {
  return (payload, context) => {
    const items = Array.isArray(payload.value) ? payload.value.length : 0;
    return budgetOf(context).spend(items / 4) ? run(payload, context) : failed(payload);
  };
}

function tracked(run: Run, checks: number): Run {
  return (payload, context) => {
    const budget = budgetOf(context);
    const result = run(payload, context);
    if (budget.hasManyPending && isPromise(result)) budget.spend(checks * COST.crowdedPromise);
    return budget.track(result, checks);
  };
}

function narrowed(union: $ZodType, original: $ZodType): Run {
  const options = definitionOf(union).options as $ZodType[];
  const pick = branchPicker(definitionOf(original).options as $ZodType[], (indexes) => {
    const fitting = indexes.map((index) => branch(options[index] as $ZodType));
    return withParts(union, { options: fitting.length === 1 && options.length > 1 ? fitting.map(alone) : fitting });
  });
  return (payload, context) =>
    budgetOf(context).isSpent ? failed(payload) : pick(payload.value)._zod.run(payload, context);
}

/** Wraps the one branch left of several. Zod passes on its invalid keys, which an intersection would then forgive. */
function alone(schema: $ZodType): $ZodType {
  if (/^(object|array|string|number|boolean|null|literal|enum)$/.test(String(definitionOf(schema).type))) return schema;
  return withRun(schema, (payload, context) =>
    andThen(schema._zod.run(payload, context), (result) =>
      result.issues.some(({ code, path }) => code === 'invalid_key' && path?.length === 1) ? failed(result) : result,
    ),
  );
}

/** Wraps a union branch or a `catch` to charge its failures to the budget, since they do not end the validation. */
function branch(schema: $ZodType): $ZodType {
  return withRun(schema, (payload, context) => {
    const result = schema._zod.run(payload, context);
    const failures = isPromise(result) ? 1 : result.issues.length;
    if (failures > 0) budgetOf(context).spend(COST.failedBranch + failures);
    return result;
  });
}

function failed(payload: ParsePayload): ParsePayload {
  payload.issues.push({ code: 'custom', input: payload.value, continue: false });
  return payload;
}
