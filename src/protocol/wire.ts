import * as z from 'zod';
import { cappingIssues, isLarge } from './issue-cap.js';

/** A builder from `core/builders.ts`, or any other made with `once`, which compiles it when it is in steady use. */
export type WireSchema<T> = () => z.ZodType<T>;

export type WireResult<T> = { success: true; data: T } | { success: false; error: z.ZodError };

/** Checks a value from a peer and gives its typed copy, with defaults filled in. Never throws. */
export function parseWire<T>(schema: WireSchema<T>, value: unknown): WireResult<T> {
  try {
    return schema().safeParse(value, isLarge(value) ? cappingIssues(schema()) : undefined);
  } catch (cause) {
    // Nesting that overflows the stack, or a getter that throws.
    const message = `Unreadable value: ${cause instanceof Error ? cause.message : 'reading it threw'}`;
    return { success: false, error: new z.ZodRealError([{ code: 'custom', path: [], message }]) };
  }
}

/** The verdict of `parseWire` alone. The value is untouched, so no default is filled in. Never throws. */
export function isWire<T>(schema: WireSchema<T>, value: unknown): value is T {
  try {
    return schema().validate(value);
  } catch {
    return false;
  }
}
