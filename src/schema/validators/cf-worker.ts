import { Validator } from '@cfworker/json-schema';
import { dialectOf } from '../json/dialects.js';
import type { JsonSchemaType, JsonSchemaValidator, jsonSchemaValidator } from '../types.js';
import { toResult } from './result.js';

export type CfWorkerSchemaDraft = '4' | '7' | '2019-09' | '2020-12';

/** Validates JSON Schema with `@cfworker/json-schema`, in each schema's own dialect unless `draft` is set. */
export class CfWorkerJsonSchemaValidator implements jsonSchemaValidator {
  readonly #options: { shortcircuit?: boolean; draft?: CfWorkerSchemaDraft };

  constructor(options: { shortcircuit?: boolean; draft?: CfWorkerSchemaDraft } = {}) {
    this.#options = options;
  }

  getValidator<T>(schema: JsonSchemaType): JsonSchemaValidator<T> {
    const { draft = dialectOf(schema), shortcircuit = true } = this.#options;
    // A copy, because the library writes on the schema that it is given.
    const validator = new Validator(structuredClone(schema), draft === '6' ? '7' : draft, shortcircuit);
    return (input) => {
      const { valid, errors } = validator.validate(input);
      const causes = errors.map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`);
      return toResult(input, valid ? undefined : causes.join('; '));
    };
  }
}
