import * as z from 'zod';

/** Compiling a schema takes milliseconds, which start-up and rare messages should not pay. */
const USES_BEFORE_COMPILING = 50;

/** Turns a schema's definition into a builder: made on first call, and compiled once it is in steady use. */
/* @__NO_SIDE_EFFECTS__ */
export function once<Schema extends z.ZodType>(define: () => Schema): () => Schema {
  let schema: Schema | undefined;
  return () => {
    schema ??= compileWhenHot(define());
    return schema;
  };
}

function compileWhenHot<Schema extends z.ZodType>(schema: Schema): Schema {
  let uses = 0;
  const countUse = (): void => {
    if (++uses !== USES_BEFORE_COMPILING || z.config().jitless) return;
    // A clone, because the compiled form explains a failure through the methods of the schema that it was made from.
    const { parse, safeParse, validate } = z.compile(schema.clone());
    Object.assign(schema, { parse, safeParse, validate });
  };
  const counted =
    <Result>(run: (schema: Schema, value: unknown, context?: z.core.ParseContext<z.core.$ZodIssue>) => Result) =>
    (value: unknown, context?: z.core.ParseContext<z.core.$ZodIssue>): Result => {
      countUse();
      // Zod would otherwise generate code for each object on its first use.
      return run(schema, value, { jitless: true, ...context });
    };
  return Object.assign(schema, {
    parse: counted(z.parse),
    safeParse: counted(z.safeParse),
    validate: counted(z.validate),
  });
}
