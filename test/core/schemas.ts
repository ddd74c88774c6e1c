import type fc from 'fast-check';
import * as z from 'zod';
import { valuesOf } from './samples.js';

/** The `[name, schema]` pairs of a module, without its constants. */
export function schemasOf(module: object): [string, z.ZodType][] {
  return Object.entries(module).filter(([name]) => name.endsWith('Schema'));
}

export function inputsOf(schema: z.ZodType): fc.Arbitrary<unknown> {
  const document = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return valuesOf(document, document.$defs);
}
