// A branch of a union that fails is many times slower than one that passes, so those that cannot pass are not tried.
import type { $ZodType } from 'zod/v4/core';
import { isRecord, kindOf } from '../../util/record.js';
import { definitionOf, type Zod3Schema } from './internals.js';

type Schema = $ZodType | Zod3Schema;
type Test = (value: unknown) => boolean;

const MOST_KEPT_UNIONS = 1000;

/** Gives, for each value, what `unite` makes of the indexes of the branches that may take it: all of them if none may. */
export function branchPicker<Union>(
  branches: Schema[],
  unite: (indexes: number[]) => Union,
): (value: unknown) => Union {
  const unions = new Map<string | number, Union>();
  const all = [...branches.keys()];
  let tests: Test[] | undefined;
  return (value) => {
    // A recursive schema's fields cannot be read before it is used.
    tests ??= branches.map((branch) => testOf(branch, true) ?? (() => true));
    let key: string | number = -1;
    for (let index = 0; index < tests.length; index++) {
      if (tests[index]?.(value)) key = key === -1 ? index : `${key},${index}`;
    }
    if (unions.size >= MOST_KEPT_UNIONS && !unions.has(key)) key = -1;
    if (!unions.has(key)) unions.set(key, unite(key === -1 ? all : String(key).split(',').map(Number)));
    return unions.get(key) as Union;
  };
}

/** A test that is false only for values that a Zod 3 or Zod 4 schema refuses. */
function testOf(schema: Schema, readsFields: boolean): Test | undefined {
  const { typeName, type, coerce, shape, value: literal, values } = definitionOf(schema);
  const kind = typeName ? String(typeName).slice('Zod'.length).toLowerCase() : String(type);
  if (kind === 'literal') return (value) => (Array.isArray(values) ? values.includes(value) : value === literal);
  if (coerce || !/^(string|number|boolean|null|array|object)$/.test(kind)) return undefined;
  if (kind !== 'object' || !readsFields) return (value) => kindOf(value) === kind;
  const fields = Object.entries<Schema>(typeof shape === 'function' ? shape() : shape).flatMap(([name, field]) => {
    const test = testOf(field, false);
    return test ? [{ name, test }] : [];
  });
  return (value) => isRecord(value) && fields.every(({ name, test }) => test(value[name]));
}
