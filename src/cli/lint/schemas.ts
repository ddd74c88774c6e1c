// Checks a tool's schemas as the server sent them, for the faults that src/schema/publish fixes in our own.
import { toError } from '../../protocol/errors.js';
import { assertionsOf, type Dialect, dialectOf, keywordsOf } from '../../schema/json/keywords.js';
import { isAdvancedPattern, toUnicodePattern } from '../../schema/json/patterns.js';
import { References } from '../../schema/json/references.js';
import { forEachSubschema, listOf } from '../../schema/json/walk.js';
import { REFUSED_AT_ROOT } from '../../schema/publish/flatten.js';
import type { JsonSchema } from '../../schema/types.js';
import { isRecord } from '../../util/record.js';
import type { Report, Rule } from './rules.js';

/** Runs a step that throws for a fault, and reports that under `rule`. */
export function attempt<T>(report: Report, rule: Rule, step: () => T): T | undefined {
  try {
    return step();
  } catch (error) {
    report(rule, toError(error).message.replace('Invalid JSON Schema: ', ''));
    return undefined;
  }
}

/** Checks one schema. The rules of model APIs apply only to an input schema, since no output schema is sent to them. */
export function lintSchema(root: JsonSchema, field: 'inputSchema' | 'outputSchema', report: Report): void {
  const at =
    (path: string): Report =>
    (rule, message) =>
      report(rule, `${path}: ${message}`);
  const references = attempt(at(field), 'invalid-schema', () => new References(root));
  if (!references) return;
  const declared: Dialect | undefined = attempt(at(field), 'unportable-schema', () => dialectOf(root));
  // Default to 2019-09, which allows draft-07 tuples: many libraries write those and declare no dialect.
  const keywords = keywordsOf(root.$schema === undefined ? '2019-09' : (declared ?? '2019-09'));
  const visit = (schema: JsonSchema, path: string): void => {
    const here = at(path);
    for (const [keyword, value] of Object.entries(schema)) {
      attempt(here, 'invalid-schema', () => assertionsOf({ [keyword]: value }, keywords));
    }
    if ('$ref' in schema) attempt(here, 'broken-reference', () => references.resolve(schema, '$ref'));
    for (const pattern of [schema.pattern, ...Object.keys(schema.patternProperties ?? {})]) {
      if (typeof pattern !== 'string' || toUnicodePattern(pattern) === pattern) continue;
      here('unportable-pattern', `validators that read patterns in Unicode mode refuse ${pattern}`);
    }
    if (field === 'inputSchema' && isAdvancedPattern(schema.pattern)) {
      here('unportable-pattern', 'OpenAI refuses a pattern with a lookaround, a back-reference or a Unicode property');
    }
    if (field === 'inputSchema') lintArray(schema, here);
    forEachSubschema(schema, (child, keyword, name) => {
      const index = listOf(schema[keyword]).indexOf(child);
      visit(child, [path, keyword, name ?? (index < 0 ? [] : index)].flat().join('.'));
    });
  };
  visit(root, field);
  if (field === 'inputSchema') lintRoot(root, at(field));
}

function lintArray({ type, items }: JsonSchema, report: Report): void {
  if (Array.isArray(items)) report('array-items', '"items" is a list, which draft 2020-12 and model APIs refuse');
  else if (items === undefined && [type].flat().includes('array')) {
    report('array-items', 'OpenAI and Gemini refuse an array without "items"');
  }
}

function lintRoot(root: JsonSchema, report: Report): void {
  const refused = REFUSED_AT_ROOT.filter((keyword) => keyword in root);
  for (const keyword of refused) {
    report('root-keyword', `Anthropic or OpenAI refuse a whole request in which a tool has "${keyword}" at its root`);
  }
  const properties = isRecord(root.properties) ? root.properties : {};
  for (const [name, schema] of Object.entries(properties)) {
    if (typeof schema === 'boolean') report('unportable-schema', `"${name}" is ${schema}, which older hosts refuse`);
  }
  for (const name of refused.length > 0 ? [] : listOf(root.required).map(String)) {
    if (!Object.hasOwn(properties, name)) report('unportable-schema', `"${name}" is required, but is no property`);
  }
}
