import type { JsonSchema } from '../types.js';

export const DRAFT_2020_12 = 'https://json-schema.org/draft/2020-12/schema';

export type Dialect = '2020-12' | '2019-09' | '7' | '6';

const DIALECT_URI = /^https?:\/\/json-schema\.org\/(?:draft\/(2020-12|2019-09)|draft-0([67]))\/schema#?$/;

/** The dialect that a schema declares, by default 2020-12. Throws for one that is not supported. */
export function dialectOf({ $schema = DRAFT_2020_12 }: JsonSchema): Dialect {
  const [, dated, numbered] = DIALECT_URI.exec(String($schema)) ?? [];
  const dialect = dated ?? numbered;
  if (dialect) return dialect as Dialect;
  throw new TypeError(
    `The JSON Schema dialect "${String($schema).slice(0, 200)}" is not supported; use 2020-12, 2019-09, draft-07 or draft-06`,
  );
}
