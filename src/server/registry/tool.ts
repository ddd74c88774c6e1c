// The types of a tool's config, handler and result.
import type { ContentBlock, Icon, InputRequiredResult, ToolAnnotations } from '../../protocol/types.js';
import type { InferInput, InferOutput, UserSchema } from '../../schema/index.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { ServerContext, ToolInfo } from '../context.js';
import type { AccessOptions } from '../providers/access.js';
import type { TaskSettings } from '../providers/provider.js';
import type { Callback, OptionalSchema } from './callbacks.js';

export interface ToolConfig<
  Input extends OptionalSchema = OptionalSchema,
  Output extends OptionalSchema = OptionalSchema,
  Prepared = unknown,
  Locals = unknown,
> extends AccessOptions<Locals> {
  title?: string;
  description?: string;
  inputSchema?: Input;
  outputSchema?: Output;
  annotations?: ToolAnnotations;
  icons?: Icon[];
  _meta?: Record<string, unknown>;
  /** A URI or URI template at which the tool is also read as a resource. Its variables are the arguments. */
  resource?: string;
  /** Answers with a task, which the client polls. A client without tasks waits for the result, unless they are required. */
  task?: boolean | 'required' | TaskOptions<NoInfer<Input>, Prepared, Locals>;
  /** After this long the call fails and its signal is aborted. The wait for a user's answer is not counted. */
  timeoutMs?: number;
}

export interface TaskOptions<Input extends OptionalSchema = OptionalSchema, Prepared = unknown, Locals = unknown>
  extends TaskSettings {
  /** Runs before the task is created, and may ask or refuse. What it returns, as plain JSON, is `ctx.prepared`. */
  before?: (
    ...args: [Input] extends [UserSchema]
      ? [args: InferOutput<Input>, ctx: ServerContext<Locals>]
      : [ctx: ServerContext<Locals>]
  ) => MaybePromise<Prepared>;
}

/** A tool's context, with what `task.before` returned. */
export type ToolContext<Prepared = undefined, Locals = unknown> = ServerContext<Locals> & { tool: ToolInfo } & ([
    Prepared,
  ] extends [undefined]
    ? unknown
    : { prepared: Exclude<Prepared, InputRequiredResult> });

/** What `inputRequired` returns. The full type takes any field, so the compiler would blame it for a wrong result. */
export interface NeedsInput {
  resultType: 'input_required';
}

interface ToolResultParts {
  content?: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

type WithContent = ToolResultParts & { content: ContentBlock[] };

/** A failed result. It omits `structuredContent`, so that a result with that is type-checked against the schema. */
interface Failure {
  content: ContentBlock[];
  isError: true;
  _meta?: Record<string, unknown>;
}

/** What a tool's handler may return. */
export type ToolResult<Output extends OptionalSchema = undefined> =
  | InputRequiredResult
  | ([Output] extends [UserSchema]
      ? (ToolResultParts & { structuredContent: InferInput<Output> }) | Failure
      : string | WithContent | (ToolResultParts & { structuredContent: unknown }));

/** Accepts a return type whose `isError` may be true, such as `CallToolResult`. It is checked at run time instead. */
type MayFail<Returned> = Returned extends WithContent
  ? 'isError' extends keyof Returned
    ? true extends Returned['isError']
      ? Returned
      : never
    : never
  : never;

/** What `registerTool` takes: a `ToolCallback`, or one that may also return what `MayFail` lets through. */
export type ToolHandler<
  Input extends OptionalSchema,
  Output extends OptionalSchema,
  Prepared,
  Returned,
  Locals = unknown,
> =
  | NoInfer<ToolCallback<Input, Output, Prepared, Locals>>
  | (Callback<Input, Returned, ToolContext<Prepared, Locals>> &
      NoInfer<Callback<Input, ToolResult<Output> | MayFail<Returned>, ToolContext<Prepared, Locals>>>);

export type ToolCallback<
  Input extends OptionalSchema = undefined,
  Output extends OptionalSchema = undefined,
  Prepared = undefined,
  Locals = unknown,
> = Callback<Input, ToolResult<Output>, ToolContext<Prepared, Locals>>;
