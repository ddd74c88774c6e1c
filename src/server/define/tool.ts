import { DATA_META_KEY } from '../../protocol/conventions/tool-data.js';
import type { CallToolResult, ContentBlock, InputRequiredResult } from '../../protocol/types.js';
import type { InferInput, InferOutput } from '../../schema/infer.js';
import { prepareSchema } from '../../schema/prepare.js';
import type { UserSchema } from '../../schema/types.js';
import { andThen, type MaybePromise } from '../../util/maybe-promise.js';
import { isRecord } from '../../util/record.js';
import type { ServerContext } from '../context.js';
import { isInputRequired } from '../input/input-required.js';
import type { ProvidedTool, TaskSettings } from '../providers/provider.js';
import { type AnyCallback, checkedCallback, type OptionalSchema } from '../registry/callbacks.js';
import type { NeedsInput, ToolConfig, ToolContext } from '../registry/tool.js';
import { createTool } from '../registry/tool-item.js';
import { type Bytes, file, isBytes, ResultContent } from './content.js';

/** A tool as a value, for a server's `tools` option or for a provider. */
export interface DefinedTool<Name extends string = string, Input = unknown, Output = unknown, Locals = unknown>
  extends ProvidedTool {
  readonly key: Name;
  /** It exists only for the compiler. */
  readonly '~types': { input: Input; output: Output; locals: Locals };
}

/** The arguments that a handler gets. Without a schema there are none. */
export type ArgumentsOf<Schema> = Schema extends UserSchema ? InferOutput<Schema> : Record<never, never>;

export interface DefineToolConfig<Input extends OptionalSchema, Output extends OptionalSchema, Prepared, Locals>
  extends Omit<ToolConfig<Input, Output, Prepared, Locals>, 'task'> {
  /** Answers with a task, which the client polls. A client without tasks waits for the result, unless they are required. */
  task?:
    | boolean
    | 'required'
    | (TaskSettings & {
        /** Runs before the task is created, and may ask or refuse. What it returns, as plain JSON, is `ctx.prepared`. */
        before?: (args: ArgumentsOf<NoInfer<Input>>, ctx: ServerContext<Locals>) => MaybePromise<Prepared>;
      });
}

type Handler<Input, Context, Returned> = (args: ArgumentsOf<NoInfer<Input>>, ctx: Context) => Returned;
type Outcome<Data> = Data | NeedsInput | Promise<Data | NeedsInput> | PromiseLike<Data | NeedsInput>;

type DataOf<Returned> = Returned extends ResultContent | Bytes
  ? ContentBlock[]
  : Returned extends NeedsInput
    ? never
    : Returned;

/** The type of `defineTool`. Without `Given`, the locals are those that the handler's `ctx` is annotated with. */
export type DefineTool<Given = unknown> = <
  const Name extends string,
  const Input extends OptionalSchema = undefined,
  const Output extends OptionalSchema = undefined,
  Prepared = undefined,
  Returned = unknown,
  Locals extends Given = Given,
>(
  name: Name,
  config: DefineToolConfig<Input, Output, Prepared, Locals>,
  handler: Output extends UserSchema
    ? Handler<Input, ToolContext<NoInfer<Prepared>, Locals>, Outcome<InferInput<NoInfer<Output>>>>
    : Handler<Input, ToolContext<NoInfer<Prepared>, Locals>, Returned>,
) => NoInfer<
  DefinedTool<
    Name,
    Input extends UserSchema ? InferInput<Input> : Record<string, never>,
    Output extends UserSchema ? InferOutput<Output> : DataOf<Awaited<Returned>>,
    Locals
  >
>;

/**
 * Makes a tool from a plain function. What the handler returns is data: text stays text, nothing is an empty success,
 * and anything else becomes structured content and JSON text. It throws a `ToolError` to fail.
 *
 * @example
 * const add = defineTool('add', { inputSchema: { a: z.number(), b: z.number() } }, ({ a, b }) => ({ sum: a + b }));
 * const server = new McpServer({ name: 'maths', version: '1.0.0' }, { tools: [add] });
 */
export const defineTool = ((name: string, config: ToolConfig, handler: unknown): ProvidedTool => {
  const call = withArguments(config?.inputSchema, checkedCallback(name, handler));
  const { inputSchema, outputSchema, task } = config;
  const toResult = outputSchema ? describedResult(outputSchema) : plainResult;
  const before = isRecord(task) && task.before && withArguments(inputSchema, task.before as AnyCallback);
  const whole = before ? ({ ...config, task: { ...(task as object), before } } as ToolConfig) : config;
  return createTool(name, whole, (first: never, ctx: ServerContext) => andThen(call(first, ctx), toResult));
}) as unknown as DefineTool;

/** Adapts a handler to always get `(args, ctx)`. Without a schema, a registered callback gets only `(ctx)`. */
export function withArguments(schema: OptionalSchema, handler: AnyCallback): AnyCallback {
  return schema ? handler : (_first, ctx) => handler({} as never, ctx);
}

type Converted = Partial<CallToolResult> | InputRequiredResult;

/** The result for what a handler without an output schema has returned. */
export function plainResult(value: unknown): Converted {
  if (typeof value === 'string') return { content: [{ type: 'text', text: value }] };
  if (value === undefined) return { content: [] };
  if (isInputRequired(value)) return value;
  if (isBytes(value)) return plainResult(file(value));
  if (!(value instanceof ResultContent)) return dataResult(value, true);
  const { blocks } = value;
  const looksPlain = blocks.length < 2 && blocks.every(({ type }) => type === 'text');
  return looksPlain ? { content: blocks, _meta: { [DATA_META_KEY]: 'content' } } : { content: blocks };
}

/** Makes the result converter for a tool with an output schema. There a string is structured content too. */
function describedResult(schema: UserSchema): (value: unknown) => MaybePromise<Converted> {
  const output = prepareSchema(schema);
  return (value) => {
    if (value === undefined || value instanceof ResultContent || isInputRequired(value)) return plainResult(value);
    return andThen(output.toJson('output'), ({ type }) => dataResult(value, type === 'object'));
  };
}

function dataResult(structuredContent: unknown, allowsOnlyObjects: boolean): Converted {
  const isObject =
    allowsOnlyObjects &&
    isRecord(structuredContent) &&
    !('toJSON' in structuredContent || structuredContent instanceof Set);
  return isObject ? { structuredContent } : { structuredContent, _meta: { [DATA_META_KEY]: 'value' } };
}
