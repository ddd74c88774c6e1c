// Zod keeps an issue for every item that fails, so a million bad items, in 3 MB of JSON, would fill the heap.
import type { $ZodIssue, $ZodLazy, $ZodType, ParseContext, ParsePayload } from 'zod/v4/core';
import { LIMITS, valuesLeft } from './limits.js';

type CappedContext = ParseContext<$ZodIssue> & { capsIssues?: boolean };

const FEW_VALUES = 1000;
const MAX_ISSUES = 100;
/** A lazy schema may make new ones without end. */
const MAX_PARTS = 100_000;
const FULL = Symbol('full');

const seen = /* @__PURE__ */ new WeakSet<object>();

export function isLarge(value: unknown): boolean {
  return typeof value === 'object' && value !== null && !(valuesLeft(value, FEW_VALUES, LIMITS.nesting) >= 0);
}

/** The context in which a schema's collections stop at their hundredth issue. In any other they run as before. */
export function cappingIssues(root: $ZodType): CappedContext {
  const parts = new Set<unknown>([root]);
  for (const part of parts) {
    if (typeof part !== 'object' || part === null || parts.size > MAX_PARTS) continue;
    for (const child of '_zod' in part ? visit(part as $ZodType) : Object.values(part)) parts.add(child);
  }
  return { capsIssues: true };
}

/** Caps one schema, and gives those that it is made of. */
function visit(schema: $ZodType): unknown[] {
  if (seen.has(schema)) return [];
  seen.add(schema);
  const def = schema._zod.def as $ZodType['_zod']['def'] & Record<string, unknown>;
  if (def.element || def.valueType || def.rest || def.catchall) schema._zod.run = capped(schema._zod.run);
  if (def.type === 'lazy') return [(schema as $ZodLazy)._zod.innerType];
  return Object.keys(def).map((key) => key !== 'defaultValue' && def[key]);
}

/** The verdict is unchanged, since a collection is left only once it has failed. */
function capped(run: $ZodType['_zod']['run']): $ZodType['_zod']['run'] {
  return (payload: ParsePayload, context) => {
    if (!('capsIssues' in context)) return run(payload, context);
    const { issues } = payload;
    issues.push = (...more): number => {
      if (issues.length >= MAX_ISSUES) throw FULL;
      return Array.prototype.push.apply(issues, more);
    };
    try {
      return run(payload, context);
    } catch (thrown) {
      if (thrown !== FULL) throw thrown;
      return Object.assign(payload, { aborted: true });
    } finally {
      issues.push = Array.prototype.push;
    }
  };
}
