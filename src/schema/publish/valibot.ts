// Corrects Valibot's converter, where it would refuse a value that the schema takes or gives.
import { copyValibotParts, type ValibotNode } from '../../protocol/zod/valibot-parts.js';
import { memoize } from '../../util/memo.js';
import { OPTIONAL_ENTRIES } from '../absent.js';
import { DATE_OBJECT } from '../dates.js';
import { withoutKeyword } from '../json/walk.js';
import type { JsonSchema, Side, StandardSchemaV1 } from '../types.js';
import { INEXPRESSIBLE } from './publish.js';
import { annotationsOnly, MAY_BE_UNDEFINED, orFallback, withoutFlaggedPatterns, withoutLimits } from './relax.js';

interface ValibotStep {
  valibotSchema: {
    type: string;
    items?: { type: string }[];
    /** The schema of a record's entries. */
    value?: { type: string };
    rest?: { type: string };
    wrapped?: StandardSchemaV1;
    literal?: unknown;
    options?: unknown[];
  };
  valibotAction: { kind: string; type: string; requirement?: unknown; fallback?: unknown };
  jsonSchema: JsonSchema;
  errors?: string[];
}

const OPTIONAL = /^(optional|nullish|undefinedable)$/;
const KEEPS_VALUE = /^(brand|flavor|readonly|sort_items)$/;
const KEEPS_TYPE = /^(trim|normalize|to_\w+_(case|value)|filter_items)/;

/** Converts a part of a Valibot schema. */
export type Describe = (part: StandardSchemaV1) => JsonSchema;

export function valibotOptions(io: Side, describe?: Describe): JsonSchema {
  return {
    overrideAction({ valibotAction: { kind, type, requirement, fallback }, jsonSchema, errors }: ValibotStep) {
      if (type === 'fallback') return orFallback(jsonSchema, typeof fallback === 'function' ? undefined : fallback);
      if (io === 'output' && kind === 'transformation' && !KEEPS_VALUE.test(type)) {
        return KEEPS_TYPE.test(type) ? withoutLimits(jsonSchema) : annotationsOnly(jsonSchema);
      }
      // Ignore the converter's error for an action such as `trim` or `check`. It still runs, but is not described.
      return errors && withoutFlaggedPatterns(jsonSchema, [requirement]);
    },
    overrideSchema({ valibotSchema, jsonSchema, errors }: ValibotStep) {
      const { type, items, wrapped, literal, options, rest, value: entry = rest } = valibotSchema;
      if (io === 'output') {
        const choices = options ?? [literal];
        if (type === 'bigint') return { type: 'integer' };
        if (choices.some((choice) => typeof choice === 'bigint')) return { enum: choices };
        if (OPTIONAL.test(type) && jsonSchema.default === undefined) return { ...jsonSchema, [MAY_BE_UNDEFINED]: true };
      }
      if (type === 'date') return DATE_OBJECT;
      if (type === 'undefined' || type === 'void') return { not: {} };
      const hasEntries = type === 'record' || type === 'object_with_rest';
      if (hasEntries && OPTIONAL.test(String(entry?.type))) return { ...jsonSchema, [OPTIONAL_ENTRIES]: true };
      // Ignore the converter's error for a record with enum keys: it describes one correctly.
      if (type === 'record' || type === 'custom') return jsonSchema;
      // The converter requires a tuple's optional items too.
      if (items)
        return { ...jsonSchema, minItems: items.map((item) => OPTIONAL.test(item.type)).lastIndexOf(false) + 1 };
      // `v.required` wraps each field in such a schema, which only narrows what it wraps.
      const inner = type.startsWith('non_') && wrapped && describe?.(wrapped);
      if (inner && !inner.$defs) {
        const { [MAY_BE_UNDEFINED]: _, ...defined } = inner;
        return withoutKeyword(type === 'non_nullable' ? inner : defined, '$schema');
      }
      return errors && { [INEXPRESSIBLE]: errors[0] };
    },
  };
}

/** The type that an action coerces to, as `v.toNumber()` and `v.transform(Number)` do. */
function coercedType({ type, operation }: ValibotNode & { operation?: unknown }): string | undefined {
  const cast = [Number, Boolean, String].find((each) => each === operation);
  return cast ? cast.name.toLowerCase() : /^to_(number|boolean|string|date)$/.exec(type)?.[1];
}

/** A copy of a schema for the converter, which does not show a whole pipe or its fallback to `valibotOptions`. */
export function describable(schema: StandardSchemaV1, io: Side): StandardSchemaV1 {
  const copy = memoize((node: ValibotNode): ValibotNode => {
    const made = copyValibotParts(node, copy);
    const [first, second] = made.pipe ?? [];
    // A coercion asks for its type, as in Zod. Its input would otherwise be anything, null included.
    const type = io === 'input' && second && /^(unknown|any)$/.test(String(first?.type)) && coercedType(second);
    if (type) made.pipe?.splice(0, 1, { ...(first as ValibotNode), type });
    if (io === 'input' || !('fallback' in made)) return made;
    return { ...made, pipe: [made, { kind: 'metadata', type: 'fallback', fallback: made.fallback } as never] };
  });
  return copy(schema as never) as never;
}
