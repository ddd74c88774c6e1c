import { type $ZodType, compile, config, type ParsePayload, util, version } from 'zod/v4/core';
import { cappingIssues, isLarge } from '../protocol/issue-cap.js';
import { all, andThen } from '../protocol/maybe-promise.js';
import { hasProperties, isZod3, isZod4, type Validate, type Zod3Result, type Zod3Schema } from './kinds.js';
import type { Issue, Verdict } from './types.js';

/** Compiling costs as much as hundreds of plain runs, so a schema built for one request is never compiled. */
const RUNS_BEFORE_COMPILING = 100;

/**
 * Zod's Standard Schema face runs a schema a second time when it meets a promise. Running it in asynchronous mode from
 * the start calls each refinement once, and still returns at once when none of them waits.
 */
export function zod4Validator(schema: $ZodType): Validate {
  let runner = schema;
  let runs = 0;
  return (value) => {
    if (++runs === RUNS_BEFORE_COMPILING && isCompilable(schema)) runner = compile(schema);
    const context = Object.assign(isLarge(value) ? cappingIssues(schema) : {}, { async: runner === schema });
    return andThen(runner._zod.run({ value, issues: [] }, context), ({ value, issues }: ParsePayload): Verdict => {
      if (issues.length === 0) return { value };
      return { issues: issues.map((issue) => util.finalizeIssue(issue, context, config())) };
    });
  };
}

/** The compiler knows the internals of its own release only, and it repeats callbacks on invalid input. */
function isCompilable(schema: $ZodType): boolean {
  return !config().jitless && schema._zod.version.minor === version.minor && !hasCallbacks(schema);
}

export function zod3Validator(schema: Zod3Schema): Validate {
  if (hasCallbacks(schema)) return (value) => schema.safeParseAsync(value).then(toVerdict);
  return (value) => toVerdict(schema.safeParse(value));
}

/** Validates as `z.object(shape)` would, without loading Zod 3 for its object class. */
export function zod3ShapeValidator(shape: Record<string, Zod3Schema>): Validate {
  const fields = Object.entries(shape).map(([name, schema]) => ({ name, validate: zod3Validator(schema) }));
  return (input) => {
    if (!hasProperties(input) || Array.isArray(input)) return { issues: [{ message: 'Expected object' }] };
    const value: Record<string, unknown> = {};
    const outcomes = fields.map(({ name, validate }) =>
      andThen(validate(input[name]), (verdict): Issue[] => {
        if (verdict.issues) return verdict.issues.map((issue) => ({ ...issue, path: [name, ...(issue.path ?? [])] }));
        if (verdict.value !== undefined) value[name] = verdict.value;
        return [];
      }),
    );
    return andThen(all(outcomes), (lists): Verdict => {
      const issues = lists.flat();
      return issues.length > 0 ? { issues } : { value };
    });
  };
}

function toVerdict(result: Zod3Result): Verdict {
  return result.success ? { value: result.data } : { issues: result.error.issues };
}

const CALLBACK_KINDS = /^(custom|transform|lazy|promise|ZodEffects|ZodLazy|ZodPromise)$/;

/** Whether a Zod 3 or Zod 4 schema may run its author's code, which may be asynchronous. */
function hasCallbacks(node: unknown, seen = new Set<unknown>()): boolean {
  if (typeof node !== 'object' || node === null || seen.has(node)) return false;
  seen.add(node);
  if (node instanceof Map) return hasCallbacks([...node.values()], seen);
  if (!isZod4(node) && !isZod3(node)) return Object.values(node).some((child) => hasCallbacks(child, seen));

  const definition = (isZod4(node) ? node._zod.def : node._def) as Record<string, unknown>;
  const kind = definition.typeName ?? definition.check ?? definition.type;
  if (CALLBACK_KINDS.test(String(kind)) || definition.transform) return true;
  return Object.keys(definition).some((key) => {
    if (key === 'defaultValue') return false; // Reading it calls the function that makes defaults.
    const child = definition[key];
    return hasCallbacks(key === 'shape' && typeof child === 'function' ? child() : child, seen);
  });
}
