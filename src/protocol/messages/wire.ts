// Runs the wire schemas of `core/` on a value, in bounded memory however large the value is.

import type { StandardSchemaV1 } from '@standard-schema/spec';
import * as z from 'zod';
import { hasProperties } from '../../util/record.js';
import { Allowance } from '../cost/allowance.js';
import { isLarge, LIMITS } from '../limits.js';
import { isKnownZod4, runWireCapped } from '../zod/internals.js';
import { validateInSlices } from './slices.js';

/** A builder from `core/builders.ts`, or any other made with `once`, which compiles it when it is in steady use. */
export type WireSchema<T> = () => z.ZodType<T>;

export type WireResult<T> = { success: true; data: T } | { success: false; error: z.ZodError };

/**
 * Checks a value and gives its typed copy, with defaults filled in. Never throws. The issues may reach a peer, so they
 * have the text of an exception only with `showsCause`.
 */
export function parseWire<T>(schema: WireSchema<T>, value: unknown, showsCause?: boolean): WireResult<T> {
  try {
    return isLarge(value) ? parseLarge(schema(), value) : schema().safeParse(value);
  } catch (cause) {
    const message = (showsCause && Object(cause).message) || 'A getter throws, or the value is nested too deeply';
    return { success: false, error: new z.ZodRealError([{ code: 'custom', path: [], message }]) };
  }
}

function parseLarge<T>(schema: z.ZodType<T>, value: unknown): WireResult<T> {
  const outcome = isKnownZod4(schema) ? runWireCapped(schema, value) : validateInSlices(schema, value);
  const verdict = outcome as StandardSchemaV1.Result<T>;
  if (!verdict.issues) return { success: true, data: verdict.value };
  return { success: false, error: new z.ZodRealError(verdict.issues as z.core.$ZodIssue[]) };
}

/** A message with more values is checked with a cap on its issues, which is slower. */
export const HUGE_FROM_VALUES = 50_000;

/** The huge messages and their main parts, each with the CPU time that parsing the message took. */
const huge = /* @__PURE__ */ new WeakMap<object, number>();

/** Notes that a message has so many values that even Zod's yes-or-no check could fill the heap with issues. */
export function markHuge(frame: unknown, parseMs = 0): void {
  for (const message of Array.isArray(frame) ? frame.slice(0, LIMITS.batch) : [frame]) {
    if (!hasProperties(message)) continue;
    const { params, result } = message;
    for (const part of [message, params, Object(params).arguments, result])
      if (hasProperties(part) && !huge.has(part)) huge.set(part, parseMs);
  }
}

/** A new allowance for validating a peer's value with a user's schema. */
export function allowanceFor(value: unknown): Allowance {
  const parseMs = huge.get(value as object);
  return parseMs === undefined ? new Allowance() : Allowance.afterParsing(parseMs);
}

/** Whether a value is valid. Unlike `parseWire` it makes no copy and fills in no default. Never throws. */
export function isWire<T>(schema: WireSchema<T>, value: unknown): value is T {
  try {
    return huge.has(value as object) ? parseLarge(schema(), value).success : schema().validate(value);
  } catch {
    return false;
  }
}
