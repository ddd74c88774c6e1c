// Validates a large value with a Valibot schema. It is loaded when the first such value arrives.

import { andThen, type MaybePromise, recover } from '../../util/maybe-promise.js';
import { FEW_LEVELS, isLarge } from '../limits.js';
import { BATCH_SIZE, Batches, inBatches } from './batches.js';
import { type Budget, COST } from './budget.js';
import type { Verdict } from './internals.js';

type Dataset = { value: unknown; typed?: boolean; issues?: { path?: { key: unknown }[] }[] };
type Config = { abortEarly: boolean; abortPipeEarly?: boolean };

export interface ValibotNode {
  kind: string;
  type: string;
  async: boolean;
  pipe?: ValibotNode[];
  entries?: Record<string, ValibotNode>;
  getter?(input: unknown): MaybePromise<ValibotNode>;
  '~run'(dataset: Dataset, config: Config): MaybePromise<Dataset>;
}

const skipped = (): Dataset => ({ value: undefined, typed: false });
const STEPS_PER_ISSUE = 4;
const ITEM_PARTS = ['item', 'value', 'rest'];

export function runValibotCapped(schema: ValibotNode, value: unknown, budget: Budget): MaybePromise<Verdict> {
  // Charge more for each issue in a deep or small value, where nested unions keep one for every failed branch.
  const steps = isLarge(value, Infinity, FEW_LEVELS) || !isLarge(value) ? 2 * COST.failedBranch : STEPS_PER_ISSUE;
  const config = {
    abortEarly: isLarge(value),
    // Valibot reads this option once for each issue, which is the only way to count them.
    get abortPipeEarly(): undefined {
      if (!budget.spend(steps)) throw new RangeError('Too many issues');
      return undefined;
    },
  };
  const outcome = recover(
    () => batchingCopy(schema, budget)['~run']({ value }, config),
    (error) => {
      if (budget.isSpent) return skipped();
      throw error;
    },
  );
  return andThen(outcome, (dataset) => budget.settle(dataset as Verdict));
}

/** A copy whose asynchronous lists and records start their items in batches. Valibot starts them all at once. */
function batchingCopy(root: ValibotNode, budget: Budget): ValibotNode {
  const copies = new WeakMap<ValibotNode, ValibotNode>();
  const copy = (node: ValibotNode): ValibotNode => {
    if (!node.async || node.kind !== 'schema') return node;
    if (!copies.has(node)) copies.set(node, make(node));
    return copies.get(node) as ValibotNode;
  };
  const make = (node: ValibotNode): ValibotNode => {
    const { pipe, entries, getter } = node;
    const made: ValibotNode & Record<string, unknown> = { ...node };
    for (const key of ['wrapped', 'options', 'items', 'key', ...ITEM_PARTS]) {
      const part = made[key];
      if (typeof part === 'object') made[key] = Array.isArray(part) ? part.map(copy) : copy(part as ValibotNode);
    }
    if (entries) made.entries = Object.fromEntries(Object.entries(entries).map(([key, each]) => [key, copy(each)]));
    if (getter) made.getter = (input) => andThen(getter(input), copy);
    // Valibot's pipe and fallback run the original schemas, not the copies. Replace a pipe unless it has a fallback.
    const run = pipe && !('fallback' in node) ? runPipe(pipe.map(copy)) : runInBatches(made, budget);
    const checks = (pipe ?? Object.keys(entries ?? {})).length / 2 || 1;
    return {
      ...made,
      '~run': (dataset, config) => (budget.isSpent ? skipped() : budget.track(run(dataset, config), checks)),
    };
  };
  return copy(root);
}

function runInBatches(node: ValibotNode, budget: Budget): ValibotNode['~run'] {
  if (node.type === 'array') return (dataset, config) => runList(node, dataset, config, budget);
  const part = ITEM_PARTS.find((key) => key in node);
  if (!part) return (dataset, config) => node['~run'](dataset, config);
  const item: ValibotNode = Reflect.get(node, part);
  const batches = new Batches();
  return (dataset, config) => {
    const state = { hasFailed: false };
    const note = (result: Dataset): Dataset => {
      state.hasFailed ||= config.abortEarly && result.issues !== undefined;
      return result;
    };
    const start = (given: Dataset): MaybePromise<Dataset> =>
      state.hasFailed || budget.isSpent ? skipped() : andThen(item['~run'](given, config), note);
    const gated = {
      ...item,
      '~run': (given: Dataset) =>
        state.hasFailed || !budget.spend(2) ? skipped() : batches.run(state, budget, () => start(given)),
    };
    return node['~run'].call({ ...node, [part]: gated }, dataset, config);
  };
}

/** Validates a long array in batches, and stops at the first batch that Valibot marks untyped because of an issue. */
function runList(list: ValibotNode, dataset: Dataset, config: Config, budget: Budget): MaybePromise<Dataset> {
  const input = dataset.value;
  if (!Array.isArray(input) || input.length <= BATCH_SIZE || !config.abortEarly) return list['~run'](dataset, config);
  const output: unknown[] = [];
  let outcome: Dataset = { value: output, typed: true };
  const done = inBatches(input, async (batch, start) => {
    const result = budget.spend(batch.length * 2) ? await list['~run']({ value: batch }, config) : skipped();
    if (result.typed) output.push(...(result.value as unknown[]));
    else outcome = result;
    for (const step of new Set(result.issues?.flatMap(({ path }) => path?.[0] ?? [])))
      step.key = start + Number(step.key);
    return result.typed === true;
  });
  return andThen(done, () => outcome);
}

/** Runs a pipe's steps as Valibot does: after an issue only validations run, and none with `abortEarly`. */
function runPipe(steps: ValibotNode[]): ValibotNode['~run'] {
  const active = steps.filter(({ kind }) => kind !== 'metadata');
  return async (given, config) => {
    let dataset = given;
    for (const step of active) {
      if (dataset.typed === false && !dataset.issues) break; // It was skipped.
      if (dataset.issues && step.kind !== 'validation') return { ...dataset, typed: false };
      if (!(dataset.issues && config.abortEarly)) dataset = await step['~run'](dataset, config);
    }
    return dataset;
  };
}
