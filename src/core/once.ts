import * as z from 'zod';

/** A schema is compiled after this many uses, when the milliseconds that compiling takes start to pay off. */
export const USES_BEFORE_COMPILING = 1000;

export type Compile = typeof z.compile;

/** Loads Zod's compiler and calls `use` with it. If that fails, the schema goes on working uncompiled. */
export function withCompiler(use: (compile: Compile) => void): void {
  if (z.config().jitless) return;
  import('./compiler.js').then(({ compile }) => use(compile)).catch(() => undefined);
}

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
  const useCompiled = (compile: Compile): void => {
    // Compile a clone: on failure the compiled code calls its source's methods, which are replaced below.
    const { parse, safeParse, validate } = compile(schema.clone());
    Object.assign(schema, { parse, safeParse, validate });
  };
  const counted =
    <Result>(run: (schema: Schema, value: unknown, context?: z.core.ParseContext<z.core.$ZodIssue>) => Result) =>
    (value: unknown, context?: z.core.ParseContext<z.core.$ZodIssue>): Result => {
      if (++uses === USES_BEFORE_COMPILING) withCompiler(useCompiled);
      // Zod would otherwise generate code for each object on its first use.
      return run(schema, value, { jitless: uses < USES_BEFORE_COMPILING, ...context });
    };
  return Object.assign(schema, {
    parse: counted(z.parse),
    safeParse: counted(z.safeParse),
    validate: counted(z.validate),
  });
}
