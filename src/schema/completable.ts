import { clone } from 'zod/v4/core';
import { copyZod3, definitionOf, isZod3, isZod4, parentOf } from '../protocol/zod/internals.js';
import { hasProperties, isRecord } from '../util/record.js';
import type { StandardSchemaV1 } from './types.js';

const COMPLETABLE: unique symbol = Symbol.for('mcpwire.completable');

/** Suggests values for an argument, given what was typed so far and the arguments already filled in. */
export type CompleteCallback<T extends StandardSchemaV1 = StandardSchemaV1> = (
  value: StandardSchemaV1.InferInput<T>,
  context?: { arguments?: Record<string, string> },
) => StandardSchemaV1.InferInput<T>[] | Promise<StandardSchemaV1.InferInput<T>[]>;

export type CompletableSchema<T extends StandardSchemaV1> = T & { [COMPLETABLE]: { complete: CompleteCallback<T> } };

/** Gives a prompt argument suggestions. A Zod or Valibot schema is copied, so it can be reused with other ones. */
export function completable<T extends StandardSchemaV1>(
  schema: T,
  complete: CompleteCallback<T>,
): CompletableSchema<T> {
  const mark = { [COMPLETABLE]: { complete } };
  return Object.assign(copyOf(schema, mark), mark) as CompletableSchema<T>;
}

/** Whether `completable` has given a schema suggestions. */
export function isCompletable(schema: unknown): schema is CompletableSchema<StandardSchemaV1> {
  return hasProperties(schema) && COMPLETABLE in schema;
}

function copyOf(schema: object, mark: object): object {
  if (isZod4(schema)) return clone(schema);
  // Zod 3 derives a schema by copying its definition, so put the mark in the definition.
  if (isZod3(schema)) return copyZod3(schema, mark);
  return Object.getPrototypeOf(schema) === Object.prototype ? { ...schema } : schema;
}

/** Where each library keeps the schema that another one wraps, refines or was derived from. */
const INNER_KEYS = ['innerType', 'in', 'schema', 'wrapped'];

function unwrap(schema: unknown): unknown {
  if (isZod4(schema) && parentOf(schema)) return parentOf(schema);
  const definition: unknown = isZod4(schema) || isZod3(schema) ? definitionOf(schema) : schema;
  return isRecord(definition) ? INNER_KEYS.map((key) => definition[key]).find(hasProperties) : undefined;
}

function completerOf(field: unknown): CompleteCallback | undefined {
  for (let schema = field; schema; schema = unwrap(schema)) {
    const holder = isZod3(schema) ? definitionOf(schema) : schema;
    if (isCompletable(holder)) return holder[COMPLETABLE].complete;
  }
  return undefined;
}

/** The fields of a Zod or Valibot object, under whatever wraps it. */
export function fieldsOf(schema: unknown): object {
  // Skip ArkType's schemas, which are functions. Each is its own `in`, so unwrapping would never end.
  if (!isRecord(schema)) return {};
  const fields = schema.shape ?? schema.entries;
  return hasProperties(fields) ? fields : fieldsOf(unwrap(schema));
}

export function completersOf(fields: object): Map<string, CompleteCallback> {
  const completers = new Map<string, CompleteCallback>();
  for (const [name, field] of Object.entries(fields)) {
    const complete = completerOf(field);
    if (complete) completers.set(name, complete);
  }
  return completers;
}
