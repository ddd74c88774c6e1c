import { Compile } from 'typebox/schema';
import type { JsonSchema } from '../types.js';
import type { Check } from './compile.js';
import { pointerSegments } from './walk.js';

export function compile(json: JsonSchema): Check {
  const validator = Compile(json);
  return (value) => {
    if (validator.Check(value)) return { value };
    const [, errors] = validator.Errors(value);
    return { issues: errors.map(({ message, instancePath }) => ({ message, path: pointerSegments(instancePath) })) };
  };
}
