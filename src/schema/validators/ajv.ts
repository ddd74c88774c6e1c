import { Ajv } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { dialectOf } from '../json/dialects.js';
import type { JsonSchemaType, JsonSchemaValidator, jsonSchemaValidator } from '../types.js';
import { toResult } from './result.js';

export { Ajv };
export const addFormats: typeof formats.default = formats.default;

type AjvLike = Pick<Ajv, 'compile' | 'errorsText' | 'removeSchema'>;

/** Validates JSON Schema with Ajv: the instance given, or else one for each schema's dialect. */
export class AjvJsonSchemaValidator implements jsonSchemaValidator {
  readonly #given: AjvLike | undefined;
  readonly #engines = new Map<string, AjvLike>();

  constructor(ajv?: AjvLike) {
    this.#given = ajv;
  }

  getValidator<T>(schema: JsonSchemaType): JsonSchemaValidator<T> {
    const ajv = this.#given ?? this.#engineFor(dialectOf(schema));
    const validate = ajv.compile(schema);
    ajv.removeSchema(schema); // Ajv would keep it for ever, and refuse the next schema with the same `$id`.
    return (input) => toResult(input, validate(input) ? undefined : ajv.errorsText(validate.errors));
  }

  #engineFor(dialect: string): AjvLike {
    const Engine = dialect === '2020-12' ? Ajv2020 : dialect === '2019-09' ? Ajv2019 : Ajv;
    const options = { strict: false, validateSchema: false, allErrors: true };
    const engine = this.#engines.get(dialect) ?? addFormats(new Engine(options));
    this.#engines.set(dialect, engine);
    return engine;
  }
}
