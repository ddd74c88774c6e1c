// Validates a large value with a schema of any library. It is loaded when the first such value arrives.

import type { StandardSchemaV1 } from '@standard-schema/spec';
import { type $ZodType, isRecursiveSchema } from 'zod/v4/core';
import type { MaybePromise } from '../../util/maybe-promise.js';
import { currentAllowance, tooCostly, withAllowance } from '../cost/allowance.js';
import { limitBlocking } from '../cost/blocking.js';
import { isTimeLimit, needsWatchdog, withWatchdog } from '../cost/watchdog.js';
import { validateInSlices } from '../messages/slices.js';
import { allowanceFor } from '../messages/wire.js';
import { Budget } from './budget.js';
import { runValibotCapped } from './capped-valibot.js';
import { runZod3Capped } from './capped-zod3.js';
import { awaitsInBulk, runZod4Capped } from './capped-zod4.js';
import { isKnownZod4, isZod3, passesCompiled, runZod4, type Verdict } from './internals.js';
import type { ValibotNode } from './valibot-parts.js';

/** What ArkType offers beside the Standard Schema interface. */
interface LibrarySchema extends StandardSchemaV1 {
  allows?(value: unknown): boolean;
  /** The same schema without its morphs. */
  in?: unknown;
  isCyclic?: boolean;
}

/** `compiled` is the compiled form of a Zod 4 schema, if it has one. */
export function validateLarge(schema: LibrarySchema, value: unknown, compiled?: $ZodType): MaybePromise<Verdict> {
  const allowance = currentAllowance();
  if (!allowance) return withAllowance(allowanceFor(value), () => validateLarge(schema, value), value);
  const { vendor } = schema['~standard'] ?? {};
  const newBudget = (): Budget => new Budget(value, allowance);
  // The time limit is for what steps miss, such as a slow format or a large enum.
  const withBackstop = (validate: () => MaybePromise<Verdict>): MaybePromise<Verdict> =>
    needsWatchdog(value) ? withinTimeLimit(validate) : validate();
  if (isKnownZod4(schema)) {
    const accept = (): MaybePromise<Verdict> | undefined =>
      compiled && passesCompiled(compiled, value) ? runZod4(compiled, value, { async: false }) : undefined;
    const count = (): MaybePromise<Verdict> => runZod4Capped(schema, value, newBudget());
    if (!needsWatchdog(value)) return accept() ?? count();
    // Zod would keep the unfinished output of a recursive schema for ever if it were interrupted.
    if (isRecursiveSchema(schema) || awaitsInBulk(schema)) {
      const budget = newBudget();
      budget.limitTime();
      return accept() ?? runZod4Capped(schema, value, budget);
    }
    return withinTimeLimit(() => accept() ?? count());
  }
  if (isZod3(schema)) return withBackstop(() => runZod3Capped(schema, value, newBudget));
  if (vendor === 'valibot' && '~run' in schema) {
    return withBackstop(() => runValibotCapped(schema as unknown as ValibotNode, value, newBudget()));
  }
  if (vendor === 'mcpwire') return schema['~standard'].validate(value);
  if (vendor === 'arktype') return runArkType(schema, value);
  return withinTimeLimit(() => validateInSlices(allowance.isOwn ? schema : limitBlocking(schema, allowance), value));
}

/** ArkType is quick only at accepting a value, with a type that has no morph or default and is not recursive. */
function runArkType(schema: LibrarySchema, value: unknown): MaybePromise<Verdict> {
  const accept = (): MaybePromise<Verdict> | undefined =>
    schema.in === schema && schema.allows?.(value) ? schema['~standard'].validate(value) : undefined;
  if (schema.isCyclic || needsWatchdog(value))
    return withinTimeLimit(() => accept() ?? validateInSlices(schema, value));
  return accept() ?? withinTimeLimit(() => validateInSlices(schema, value));
}

/** Limits the time for a peer's value. A handler's result has no limit. */
function withinTimeLimit<T>(validate: () => T): T | Verdict {
  try {
    return currentAllowance()?.isOwn ? validate() : withWatchdog(validate);
  } catch (error) {
    if (isTimeLimit(error)) return tooCostly();
    throw error;
  }
}
