// Validates a large value with a schema of any library. It is loaded when the first such value arrives.

import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { MaybePromise } from '../../util/maybe-promise.js';
import { findWatchdog, isTimeLimit } from '../../util/watchdog.js';
import { FEW_LEVELS, isLarge } from '../limits.js';
import { validateInSlices } from '../messages/slices.js';
import { Budget, tooCostly } from './budget.js';
import { runValibotCapped, type ValibotNode } from './capped-valibot.js';
import { runZod3Capped } from './capped-zod3.js';
import { runZod4Capped } from './capped-zod4.js';
import { isKnownZod4, isZod3, type Verdict } from './internals.js';

/** What ArkType offers beside the Standard Schema interface. */
interface LibrarySchema extends StandardSchemaV1 {
  allows?(value: unknown): boolean;
  /** The same schema without its morphs. */
  in?: unknown;
  isCyclic?: boolean;
}

export function validateLarge(schema: LibrarySchema, value: unknown, isOwn: boolean): MaybePromise<Verdict> {
  if (isKnownZod4(schema)) return runZod4Capped(schema, value, new Budget(value, isOwn));
  if (isZod3(schema)) return runZod3Capped(schema, value, isOwn);
  const standard = schema['~standard'];
  if (standard.vendor === 'valibot' && '~run' in schema) {
    return runValibotCapped(schema as unknown as ValibotNode, value, new Budget(value, isOwn));
  }
  if (standard.vendor === 'mcpwire') return standard.validate(value);
  // A recursive type takes quadratic time in ArkType, and nested unions take exponential time in most libraries.
  const mayBeSlow = standard.vendor === 'arktype' ? schema.isCyclic : isLarge(value, Infinity, FEW_LEVELS);
  const watchdog = mayBeSlow && !isOwn && findWatchdog();
  try {
    return watchdog ? watchdog(() => runOther(schema, value)) : runOther(schema, value);
  } catch (error) {
    if (isTimeLimit(error)) return tooCostly();
    throw error;
  }
}

function runOther(schema: LibrarySchema, value: unknown): MaybePromise<Verdict> {
  const standard = schema['~standard'];
  const isValid = standard.vendor === 'arktype' && schema.in === schema && schema.allows?.(value);
  return isValid ? standard.validate(value) : validateInSlices(schema, value);
}
