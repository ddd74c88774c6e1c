import { format as formats, Validator } from '@cfworker/json-schema';
import { isLargeOrDeep } from '../../protocol/limits.js';
import { describeIssues } from '../../protocol/messages/issues.js';
import { compile } from '../json/engine.js';
import { dialectOf } from '../json/keywords.js';
import { mapSubschemas } from '../json/walk.js';
import type { JsonSchema, JsonSchemaType, JsonSchemaValidator, jsonSchemaValidator } from '../types.js';
import { limitRecursion, toResult, withinTimeLimit } from './result.js';

export type CfWorkerSchemaDraft = '4' | '7' | '2019-09' | '2020-12';

/**
 * Validates JSON Schema with `@cfworker/json-schema`, in each schema's own dialect unless `draft` is set.
 *
 * @example
 * const server = new McpServer(info, { jsonSchemaValidator: new CfWorkerJsonSchemaValidator() });
 */
export class CfWorkerJsonSchemaValidator implements jsonSchemaValidator {
  readonly #options: { shortcircuit?: boolean; draft?: CfWorkerSchemaDraft };

  constructor(options: { shortcircuit?: boolean; draft?: CfWorkerSchemaDraft } = {}) {
    this.#options = options;
  }

  getValidator<T>(schema: JsonSchemaType): JsonSchemaValidator<T> {
    const { draft = dialectOf(schema), shortcircuit = true } = this.#options;
    // A copy, because the library writes on the schema that it is given.
    const validator = new Validator(structuredClone(schema), draft === '6' ? '7' : draft, shortcircuit);
    const validate: JsonSchemaValidator<T> = (input) => {
      const { valid, errors } = validator.validate(input);
      const causes = errors.map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`);
      return toResult(input, valid ? undefined : causes.join('; '));
    };
    const thorough = limitRecursion(validate, schema);
    let bounded: JsonSchemaValidator<T> | undefined;
    return (input) => {
      if (!isLargeOrDeep(input)) return thorough(input);
      bounded ??= builtIn(schema as JsonSchema, draft) ?? ((large) => withinTimeLimit(validate, large));
      return bounded(input);
    };
  }
}

/** A built-in validator for large values, for which the library is too slow. Undefined for an unsupported schema. */
function builtIn<T>(schema: JsonSchema, draft: CfWorkerSchemaDraft | '6'): JsonSchemaValidator<T> | undefined {
  try {
    if (draft !== dialectOf(schema)) return undefined;
    const check = compile(asLibraryReads(schema));
    return (input) => {
      const { issues } = check(input);
      return toResult(input, issues && describeIssues(issues));
    };
  } catch {
    return undefined;
  }
}

/** Makes the built-in engine read a schema as the library does: without `nullable`, and with the library's formats. */
function asLibraryReads({ nullable, format, ...schema }: JsonSchema): JsonSchema {
  const copy = mapSubschemas(schema, asLibraryReads);
  const test = formats[String(format)];
  if (!test) return copy;
  const check = (value: unknown): boolean => typeof value !== 'string' || test(value);
  return { ...copy, '~refine': [{ check, error: () => `must match format "${format}"` }] };
}
