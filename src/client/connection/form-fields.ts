// Servers make their forms from a model's JSON Schema, which says more than a form field can.
import { keepDigits } from '../../protocol/messages/json.js';
import { mapValues } from '../../schema/json/walk.js';
import { isRecord } from '../../util/record.js';

const FORMATS: unknown[] = ['email', 'uri', 'date', 'date-time'];

/** A question whose form has plain fields in place of nullable ones, and no format that a form cannot have. */
export function withPlainFields<Question>(question: Question): Question {
  const { method, params } = Object(question);
  const properties: unknown = method === 'elicitation/create' && params?.requestedSchema?.properties;
  if (!isRecord(properties)) return question;
  const requestedSchema = { ...params.requestedSchema, properties: mapValues(properties, plainField) };
  return { ...question, params: keepDigits({ ...params, requestedSchema }, params) };
}

function plainField(given: unknown): unknown {
  if (!isRecord(given)) return given;
  const { anyOf, ...rest } = given;
  const [branch, rival] = Array.isArray(anyOf) ? anyOf.filter((each) => each?.type !== 'null') : [];
  const isNullable = isRecord(branch) && !rival && given.type === undefined;
  const field = isNullable ? keepDigits({ ...branch, ...rest }, branch) : { ...given };
  const types = [field.type].flat().filter((type) => type !== 'null');
  if (types.length === 1) field.type = types[0];
  if (Array.isArray(field.enum)) field.enum = field.enum.filter((value) => value !== null);
  if (field.type === 'string' && !FORMATS.includes(field.format)) delete field.format;
  return field;
}
