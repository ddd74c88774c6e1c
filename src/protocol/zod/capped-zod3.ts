// Validates a large value with a Zod 3 schema. It is loaded when the first such value arrives.

import { all, andThen, type MaybePromise } from '../../util/maybe-promise.js';
import { hasProperties } from '../../util/record.js';
import { isLarge } from '../limits.js';
import { Batches, inBatches } from './batches.js';
import { branchPicker } from './branches.js';
import { type Budget, COST } from './budget.js';
import type { Definition, Verdict, Zod3Schema } from './internals.js';
import { copyParts, copyZod3, definitionOf, hasCallbacks, runZod3 } from './internals.js';

type Zod3Input = { data: unknown; path: unknown[]; parent: { path: unknown[]; common: { issues: unknown[] } } };
type Zod3Outcome = { status: string; value?: unknown };
type Zod3Node = Zod3Schema & { _parse(input: Zod3Input): unknown };

const ZOD3_SKIPPED = { status: 'aborted' };
const ZOD3_UNCHECKED = { status: 'valid' };
const ZOD3_SKIPPED_ASYNC = /* @__PURE__ */ Promise.resolve(ZOD3_SKIPPED);
const NEEDS_ASYNC = Symbol('needs async');

/** Asynchronous mode is slow, so a value with more parts is first tried without it. */
const MOST_PARTS_AT_ONCE = 20_000;
/** The cost in steps of the schema types that are slow in Zod 3. */
const STEPS: Record<string, number> = { ZodEffects: 15, ZodDate: 3, ZodIntersection: 4, ZodLazy: 1, ZodDefault: 3 };
const STEPS_PER_LIST = 4;
/** The further cost of a field that has a callback, in asynchronous mode. */
const STEPS_PER_WAITING_FIELD = 20;
/** The cost for each branch of a failed union, for which Zod 3 creates an `Error`. */
const STEPS_PER_ERROR = 200;
/** Zod 3 copies the path to each item, which costs a step for this many levels. */
const LEVELS_PER_STEP = 8;

export function runZod3Capped(schema: Zod3Schema, value: unknown, newBudget: () => Budget): MaybePromise<Verdict> {
  const run = (async: boolean): MaybePromise<Verdict> => runCappedCopy(schema, value, async, newBudget());
  if (hasCallbacks(schema, true) && !isLarge(value, MOST_PARTS_AT_ONCE)) return run(true);
  try {
    return run(false);
  } catch (thrown) {
    if (thrown !== NEEDS_ASYNC) throw thrown;
  }
  return run(true);
}

function runCappedCopy(schema: Zod3Schema, value: unknown, async: boolean, budget: Budget): MaybePromise<Verdict> {
  const syncCopy = copier(budget);
  const copy = async ? copier(budget, syncCopy) : syncCopy;
  return andThen(runZod3(copy(schema), value, async), (verdict) => budget.settle(verdict));
}

type Copy = (node: Zod3Schema) => Zod3Schema;

/** Makes copies that count their work. With `syncCopy` they are for asynchronous mode, and use it for parts without callbacks. */
function copier(budget: Budget, syncCopy?: Copy): Copy {
  const copies = new Map<Zod3Schema, Zod3Schema>();
  const copy: Copy = (node) => {
    if (!copies.has(node)) copies.set(node, syncCopy && !hasCallbacks(node) ? synchronous(syncCopy(node)) : make(node));
    return copies.get(node) as Zod3Schema;
  };
  const make: Copy = (node) => {
    const definition = definitionOf(node);
    const { typeName, effect, shape } = definition;
    if (typeName === 'ZodArray') return batched(node, copy(definition.type as Zod3Schema), budget);
    const parts = copyParts(definition, copy, (item) => gate(item, budget, syncCopy !== undefined));
    if (!syncCopy && hasProperties(effect)) parts.effect = refusingPromises(effect);
    if (typeName === 'ZodCatch') parts.innerType = branch(parts.innerType as Zod3Schema, budget);
    const made =
      typeName === 'ZodUnion' ? narrowed(node, parts.options as Zod3Schema[], budget) : copyZod3(node, parts);
    const members: Zod3Schema[] = typeof shape === 'function' ? Object.values(shape()) : [];
    const fields = members.length;
    const waiting = syncCopy ? members.filter((member) => hasCallbacks(member)).length : 0;
    const steps = (STEPS[String(typeName)] ?? 0) + (syncCopy ? fields * 2 : 0) + waiting * STEPS_PER_WAITING_FIELD;
    if (steps + fields === 0 && !syncCopy) return made;
    const awaitsAll = syncCopy !== undefined && (typeName === 'ZodTuple' || typeName === 'ZodSet');
    // Call a lazy schema's target directly, since Zod 3 would copy the path first.
    const target = (parts.getter ?? (() => made)) as () => Zod3Node;
    return intercept(made, (input, issues) => {
      if (!(budget.spend(steps) && budget.spendOnFields(fields))) return zod3Failed(issues);
      const result = awaitsAll ? budget.awaitingAll(input.data, () => target()._parse(input)) : target()._parse(input);
      return parts.schema ? budget.track(result, 1) : result;
    });
  };
  return copy;
}

/** Runs a schema without callbacks synchronously. In asynchronous mode Zod 3 would make a promise for every part. */
function synchronous(node: Zod3Schema): Zod3Schema {
  if (/^Zod(String|Number|Boolean|Literal|Enum)$/.test(String(definitionOf(node).typeName))) return node;
  return intercept(node, ({ data, path, parent }) => {
    const common = { ...parent.common, async: false };
    return (node as Zod3Node)._parse({ data, path, parent: { ...parent, common } });
  });
}

/** A list that parses its items in batches. Zod 3 would keep a result object for each until the last is done. */
function batched(list: Zod3Schema, item: Zod3Schema, budget: Budget): Zod3Schema {
  const anything = intercept(item, () => ZOD3_UNCHECKED);
  const shell = synchronous(copyZod3(list, { type: anything })) as Zod3Node;
  const { minLength, maxLength, exactLength } = definitionOf(list);
  const hasLengthRule = Boolean(minLength || maxLength || exactLength);
  return intercept(list, (input, issues) => {
    const { data, path } = input;
    // The shell checks the type and the length.
    let status = hasLengthRule || !Array.isArray(data) ? (shell._parse(input) as Zod3Outcome).status : 'valid';
    if (status === 'aborted' || !budget.spend(STEPS_PER_LIST)) return zod3Failed(issues);
    const parent = { ...input.parent, path };
    const value: unknown[] = [];
    const done = inBatches(data as unknown[], (batch, start) => {
      const before = issues.length;
      const parse = (data: unknown, index: number): unknown =>
        issues.length < budget.issueCap && budget.spend(stepsPerItem(path))
          ? (item as Zod3Node)._parse({ data, path: [...path, start + index], parent })
          : zod3Failed(issues);
      return andThen(all(batch.map(parse) as Zod3Outcome[]), (outcomes) => {
        for (const outcome of outcomes) {
          if (outcome.status !== 'valid' && status !== 'aborted') status = outcome.status;
          value.push(outcome.value);
        }
        budget.issues += issues.length - before;
        // Go on until an item is skipped, which aborts the list and so stops its refinements.
        return status !== 'aborted' || (issues.length < budget.issueCap && !budget.isSpent);
      });
    });
    return budget.track(
      andThen(done, () => ({ status, value })),
      1,
    );
  });
}

function stepsPerItem(path: unknown[]): number {
  return 1 + Math.floor(path.length / LEVELS_PER_STEP);
}

/** Wraps a collection's item schema to skip the remaining items after too many issues, or when the budget is spent. */
function gate(item: Zod3Schema, budget: Budget, async: boolean): Zod3Schema {
  const parse = (input: Zod3Input, issues: unknown[]): unknown => {
    const before = issues.length;
    if (before >= budget.issueCap) return ZOD3_SKIPPED;
    if (!budget.spend(stepsPerItem(input.parent.path))) return zod3Failed(issues);
    const result = (item as Zod3Node)._parse(input);
    budget.issues += issues.length - before;
    return result;
  };
  if (!async) return intercept(item, parse);
  const batches = new Batches();
  return intercept(item, (input, issues) =>
    budget.isSpent ? zod3Failed(issues) : batches.run(input.parent, budget, () => parse(input, issues)),
  );
}

function zod3Failed(issues: unknown[]): unknown {
  if (issues.length === 0) issues.push({ message: '', path: [] });
  return ZOD3_SKIPPED;
}

function narrowed(union: Zod3Schema, options: Zod3Schema[], budget: Budget): Zod3Schema {
  const pick = branchPicker(definitionOf(union).options as Zod3Schema[], (indexes) => {
    const fitting = indexes.map((index) => options[index] as Zod3Schema);
    if (fitting.length === 1) return fitting[0];
    const narrow = copyZod3(union, { options: fitting.map((option) => branch(option, budget)) }) as Zod3Node;
    return intercept(narrow, (input, issues) => {
      const before = issues.length;
      const result = narrow._parse(input);
      if (issues.length > before) budget.spend(fitting.length * STEPS_PER_ERROR);
      return result;
    });
  });
  return intercept(union, (input, issues) =>
    budget.isSpent ? zod3Failed(issues) : (pick(input.data) as Zod3Node)._parse(input),
  );
}

/** Wraps a union branch or a `catch` to charge its issues to the budget, since they do not end the validation. */
function branch(schema: Zod3Schema, budget: Budget): Zod3Schema {
  return intercept(schema, (input, issues) => {
    const result = (schema as Zod3Node)._parse(input);
    const failures = result instanceof Promise ? 1 : issues.length;
    budget.spend(2 + 2 * COST.failedBranch * failures);
    return result;
  });
}

function intercept(node: Zod3Schema, parse: (input: Zod3Input, issues: unknown[]) => unknown): Zod3Schema {
  const _parse = (input: Zod3Input): unknown => parse(input, input.parent.common.issues);
  // Use the unbound methods, since Zod binds them to the original node. Skipped items share one promise.
  const { safeParse, safeParseAsync } = node.constructor.prototype;
  const _parseAsync = (input: Zod3Input): unknown => {
    const result = _parse(input);
    return result === ZOD3_SKIPPED ? ZOD3_SKIPPED_ASYNC : Promise.resolve(result);
  };
  return Object.assign(Object.create(node), { _parse, _parseAsync, safeParse, safeParseAsync });
}

/** The effect, changed to end a synchronous run as soon as its callback returns a promise. */
function refusingPromises(effect: Definition): Definition {
  const name = effect.type === 'refinement' ? 'refinement' : 'transform';
  const callback = (...args: unknown[]): unknown => {
    const result = (effect[name] as (...args: unknown[]) => unknown)(...args);
    if (!(result instanceof Promise)) return result;
    result.catch(() => undefined);
    throw NEEDS_ASYNC;
  };
  return { ...effect, [name]: callback };
}
