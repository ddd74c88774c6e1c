import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import addFormats from 'ajv-formats';
import { expect } from 'vitest';
import * as z from 'zod/v4';

// What the registry's schema of 2025-12-11 demands of the fields that `pack` writes. The objects are strict, so a new
// field fails here until it has been looked up in that schema.
const Entry = z.strictObject({
  $schema: z.literal('https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json'),
  name: z.string().regex(/^(?=.{3,200}$)[a-zA-Z\d.-]+\/[\w.-]+$/),
  description: z.string().regex(/^.{1,100}$/su),
  version: z.string().max(255),
  repository: z.strictObject({ url: z.url(), source: z.string() }).optional(),
  packages: z
    .strictObject({
      registryType: z.string(),
      identifier: z.string(),
      fileSha256: z.string().regex(/^[a-f\d]{64}$/),
      transport: z.strictObject({ type: z.literal('stdio') }),
      environmentVariables: z
        .strictObject({ name: z.string(), isRequired: z.boolean(), isSecret: z.boolean() })
        .array(),
    })
    .array()
    .optional(),
  remotes: z
    .strictObject({ type: z.literal('streamable-http'), url: z.string().regex(/^https?:\/\/\S+$/) })
    .array()
    .optional(),
});

/** Checks a server.json against those rules, and against the schema itself if `MCP_REGISTRY_SCHEMA` names a copy. */
export function expectValidEntry(entry: unknown): void {
  expect(Entry.safeParse(entry).error).toBeUndefined();
  const file = process.env.MCP_REGISTRY_SCHEMA;
  if (!file) return;
  const validate = addFormats(new Ajv({ strict: false })).compile(JSON.parse(readFileSync(file, 'utf8')));
  validate(entry);
  expect(validate.errors).toBeNull();
}
