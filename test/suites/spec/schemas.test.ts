import fc from 'fast-check';
import * as core from 'mcpwire/core';
import { describe, expect, it } from 'vitest';
import { valuesOf } from '../../core/samples.js';
import { seeded } from '../../support/property.js';
import { REVISIONS, readExamples, readSchema } from './spec-folder.js';

const schemaOf = (type: string) => Reflect.get(core, `${type}Schema`);

it.each(readExamples())('example $type/$name parses and loses nothing', ({ type, value }) => {
  // A request's own schema leaves the envelope to JSONRPCMessageSchema.
  const { jsonrpc, id, ...body } = value;
  const isCall = 'method' in body;
  expect(schemaOf(type).parse(value)).toMatchObject(isCall ? body : value);
  if (jsonrpc) expect(core.JSONRPCMessageSchema.parse(value)).toEqual(value);
});

/** Splits a batch, and gives a request for input the `resultType` that only the prose demands. */
function asMessage(type: string, value: unknown): unknown[] {
  if (type === 'JSONRPCMessage' && Array.isArray(value)) return value;
  const result = type.endsWith('ResultResponse') ? value.result : value;
  const asks =
    type === 'InputRequiredResult' ||
    (/^(GetPrompt|ReadResource)ResultResponse$/.test(type) && !result.messages && !result.contents);
  if (asks) result.resultType = 'input_required';
  return [value];
}

describe.each(REVISIONS)('%s', (revision) => {
  const { types } = readSchema(revision);

  it('has a schema for every named type', () => {
    expect(Object.keys(types).filter((type) => !schemaOf(type))).toEqual([]);
  });

  it.each(Object.keys(types))('%s accepts values made from its definition', (type) => {
    const accepts = fc.property(valuesOf(types[type], types), (value) => {
      for (const message of asMessage(type, value)) expect(schemaOf(type).safeParse(message).error).toBeUndefined();
    });
    fc.assert(accepts, seeded(30));
  });
});
