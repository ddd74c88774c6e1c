import fc from 'fast-check';

// biome-ignore lint/suspicious/noExplicitAny: JSON Schema documents are walked by keyword
export type JsonSchema = Record<string, any>;

const ODD_VALUES = [
  null,
  true,
  0,
  -1,
  0.5,
  7.5,
  2 ** 53,
  '',
  'text',
  'javascript:alert(1)',
  [],
  ['a'],
  [1],
  {},
  { a: 1 },
];
const MAX_DEPTH = 14;

const oddValue = fc.constantFrom<unknown>(...ODD_VALUES);

function text({ format, pattern }: JsonSchema, key: string): fc.Arbitrary<string> {
  if (format === 'date-time' || key === 'lastModified') return fc.constant('2026-07-28T12:00:00Z');
  if (format === 'byte' || key === 'data' || key === 'blob') return fc.constantFrom('', 'aGk=', 'aGk', 'aG\nk=');
  if (key === 'uri' || pattern?.startsWith('^file')) return fc.constant('file:///notes.txt');
  return format ? fc.constant('https://example.com/a') : fc.constantFrom('https://example.com/a', 'word');
}

function object(schema: JsonSchema, child: (schema: JsonSchema, key: string) => fc.Arbitrary<unknown>) {
  const fields: JsonSchema = { ...schema.properties };
  if (typeof schema.additionalProperties === 'object') fields.extra = schema.additionalProperties;
  const model = Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, child(field, key)]));
  return fc.record(model, { requiredKeys: schema.required ?? [], noNullPrototype: true });
}

/** Values that fit a JSON Schema, for the keywords that the protocol's schemas use. */
export function valuesOf(schema: JsonSchema, types: JsonSchema = {}, key = '', depth = 0): fc.Arbitrary<unknown> {
  const child = (inner: JsonSchema, innerKey = key) =>
    fc.constant(0).chain(() => valuesOf(inner, types, innerKey, depth + 1));
  if (schema.$ref) {
    const name = schema.$ref.split('/').at(-1);
    if (name === 'JSONValue' || (depth > MAX_DEPTH && name.startsWith('__'))) return fc.constant('leaf');
    return name === '#' ? fc.constant('leaf') : child(types[name]);
  }
  if ('const' in schema) return fc.constant(schema.const);
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema.allOf)
    return fc.tuple(...schema.allOf.map((part: JsonSchema) => child(part))).map((parts) => Object.assign({}, ...parts));
  const options = schema.anyOf ?? schema.oneOf ?? (Array.isArray(schema.type) && schema.type.map((type) => ({ type })));
  if (options) return fc.oneof(...options.map((option: JsonSchema) => child(option)));
  switch (schema.type) {
    case 'object':
      return object(schema, child);
    case 'array':
      return fc.array(child(schema.items), { maxLength: 2 });
    case 'string':
      return text(schema, key);
    case 'integer':
      return fc.constantFrom(0, 1);
    case 'number':
      return fc.constantFrom(0, 0.5, 1);
    case 'boolean':
      return fc.boolean();
    case 'null':
      return fc.constant(null);
    default:
      return oddValue;
  }
}

function pathsOf(value: unknown, path: string[] = []): string[][] {
  if (typeof value !== 'object' || value === null) return [path];
  const inner = Object.entries(value).flatMap(([key, field]) => pathsOf(field, [...path, key]));
  return Array.isArray(value) ? [path, ...inner] : [path, [...path, 'unknown'], ...inner];
}

function replaced(value: unknown, [key, ...rest]: string[], replacement: unknown): unknown {
  if (key === undefined) return replacement;
  const fields = value as Record<string, unknown>;
  return Object.assign(Array.isArray(value) ? [...value] : { ...fields }, {
    [key]: replaced(fields[key], rest, replacement),
  });
}

/** The same values with one field replaced, removed or added, as they would arrive in JSON. */
export function mutated(values: fc.Arbitrary<unknown>): fc.Arbitrary<unknown> {
  return fc.tuple(values, fc.nat(), fc.option(oddValue, { nil: undefined })).map(([value, pick, replacement]) => {
    const paths = pathsOf(value);
    return JSON.parse(JSON.stringify(replaced(value, paths[pick % paths.length], replacement) ?? null));
  });
}
