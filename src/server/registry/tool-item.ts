// Turns a tool's config and callback into the item that the router calls, which validates arguments and results.

import { tool as toolSchema } from '../../core/builders.js';
import type { Allowance } from '../../protocol/cost/allowance.js';
import { ToolError } from '../../protocol/errors.js';
import { headerParameters } from '../../protocol/headers.js';
import { heapShare } from '../../protocol/limits.js';
import { checkedWire } from '../../protocol/messages/check.js';
import { describeIssues } from '../../protocol/messages/issues.js';
import { allowanceFor } from '../../protocol/messages/wire.js';
import type { CallToolResult, JSONRPCRequest, Result, Tool, ToolAnnotations } from '../../protocol/types.js';
import { toJsonValue } from '../../schema/json-value.js';
import { prepareSchema } from '../../schema/prepare.js';
import type { LenientVerdict, PreparedSchema } from '../../schema/prepared.js';
import type { JsonSchema, jsonSchemaValidator } from '../../schema/types.js';
import { bytesOf } from '../../util/bytes.js';
import { all, andThen, type MaybePromise } from '../../util/maybe-promise.js';
import { isRecord } from '../../util/record.js';
import type { ServerContext } from '../context.js';
import { guardsOf, isShown } from '../providers/access.js';
import type { LocalTask, LocalTool, ProvidedTool } from '../providers/provider.js';
import { type Invocation, invocationOf } from '../request/invocation.js';
import { InvalidResultError, isInterim, withOutputSchema } from '../request/result.js';
import { withParams } from '../request/run-handler.js';
import { checkTimeout } from '../runtime/deadline.js';
import { checkDurations } from '../tasks/eligibility.js';
import { callTaskTool } from '../tasks/entry.js';
import { type AnyCallback, checkedCallback, type OptionalSchema } from './callbacks.js';
import type { TaskOptions, ToolConfig, ToolHandler } from './tool.js';

/** The options of a server that apply to its tools. */
export interface ItemOptions {
  jsonSchemaValidator?: jsonSchemaValidator;
  /** Refuse tool arguments that arrive as text where a number, boolean, list or object is due, in place of repairing them. */
  strictArguments?: boolean;
}

/** A tool was called with arguments that its schema refuses. */
export class InvalidArgumentsError extends ToolError {}

const NO_ARGUMENTS = { type: 'object', properties: {} };

/**
 * Makes a tool for a provider. It takes what `registerTool` takes.
 *
 * @example
 * const greet = providedTool('greet', { inputSchema: { name: z.string() } }, ({ name }) => `Hello, ${name}`);
 */
export function providedTool<
  const Input extends OptionalSchema = undefined,
  const Output extends OptionalSchema = undefined,
  Prepared = undefined,
  Returned = never,
>(
  name: string,
  config: Omit<ToolConfig<Input, Output, Prepared>, 'resource'>,
  callback: ToolHandler<Input, Output, Prepared, Returned>,
  options?: ItemOptions,
): ProvidedTool {
  return createTool(name, config as ToolConfig, callback, options);
}

const MIN_HUGE_TEXT_LENGTH = 1024 * 1024;

export interface ToolItem extends LocalTool {
  readonly config: ToolConfig;
  readonly callback: AnyCallback;
  readonly input: PreparedSchema | undefined;
}

export function createTool(name: string, config: ToolConfig, handler: unknown, options: ItemOptions = {}): ToolItem {
  const callback = checkedCallback(name, handler);
  const { jsonSchemaValidator, strictArguments = false } = options;
  const { inputSchema, outputSchema } = config;
  const input = inputSchema && prepareSchema(inputSchema, jsonSchemaValidator);
  const output = outputSchema && prepareSchema(outputSchema, jsonSchemaValidator);
  const validate = (
    schema: PreparedSchema,
    { params }: JSONRPCRequest,
    allowance?: Allowance,
  ): MaybePromise<LenientVerdict> => schema.validateLeniently(params?.arguments ?? {}, strictArguments, allowance);

  /** Checks the arguments, calls `run` with them, and checks its result. */
  const call = (request: JSONRPCRequest, ctx: ServerContext, run: AnyCallback): MaybePromise<Result> => {
    const invocation = invocationOf(ctx);
    const finish = (value: unknown): MaybePromise<Result> => toToolResult(name, output, invocation, value);
    invocation.state.isInTool = true;
    if (!input) return andThen(run(ctx as never, ctx), finish);
    const { allowance } = invocation.state;
    invocation.state.allowance = undefined;
    return andThen(validate(input, request, allowance), (verdict) => {
      if (!verdict.issues) return andThen(run(verdict.value as never, ctx), finish);
      const issues = describeIssues(verdict.issues);
      throw new InvalidArgumentsError(`Input validation error: Invalid arguments for tool ${name}: ${issues}`);
    });
  };

  /** Returns the request with repaired arguments, for middleware. Validators run here only if a repair could apply. */
  const repair: ToolItem['repair'] =
    input &&
    ((request, ctx) => {
      const args = request.params?.arguments ?? {};
      const allowance = allowanceOf(request, ctx);
      return andThen(input.repair(args, strictArguments, allowance), (candidate) => {
        if (candidate === args) return request;
        return andThen(isShown(config, ctx), async (shown) => {
          // Middleware may yet reveal a hidden tool, so its repair is shown too, but none of its validators run.
          const repaired = shown ? await input.confirmedRepair(args, strictArguments, allowance) : candidate;
          return repaired === args ? request : withParams(request, { arguments: repaired });
        });
      });
    });

  const describe = ([inputSchema = NO_ARGUMENTS, outputSchema]: (JsonSchema | undefined)[]): Tool => {
    const { title, description, icons, _meta } = config;
    const annotations = annotationsOf(config);
    const described = { name, title, description, inputSchema, outputSchema, annotations, icons, _meta };
    const tool = checkedWire(toolSchema, described);
    headerParameters(inputSchema);
    return tool;
  };

  const settings: TaskOptions = isRecord(config.task) ? config.task : { required: config.task === 'required' };
  const { idempotent = config.annotations?.idempotentHint } = settings;
  const accepts: LocalTask['accepts'] = (request, ctx) =>
    !input || andThen(validate(input, request, ctx && allowanceOf(request, ctx)), ({ issues }) => !issues);
  const task = config.task ? { ...settings, idempotent, accepts } : undefined;
  checkDurations(`"${name}"`, settings);
  checkTimeout(`"${name}"`, config.timeoutMs);
  const definition = (): MaybePromise<Tool> =>
    andThen(all([input?.toJson('input'), output?.toJson('output')]), describe);

  return {
    key: name,
    config,
    callback,
    input,
    task,
    ...guardsOf(config),
    timeoutMs: config.timeoutMs,
    definition,
    described: { definition, info: { name, annotations: annotationsOf(config) ?? {}, scopes: [] } },
    inputJson: () => input?.toJson('input'),
    repair,
    handle(request, ctx) {
      if (task) {
        return callTaskTool({ task, access: config, request, callback, run: (run) => call(request, ctx, run) }, ctx);
      }
      invocationOf(ctx).state.markBegun();
      return call(request, ctx, callback);
    },
  };
}

/** The allowance that all checks of one call's arguments share. */
function allowanceOf({ params }: JSONRPCRequest, ctx: ServerContext): Allowance {
  const { state } = invocationOf(ctx);
  state.allowance ??= allowanceFor(params?.arguments);
  return state.allowance;
}

export function annotationsOf({ annotations, resource }: ToolConfig): ToolAnnotations | undefined {
  return resource === undefined ? annotations : { ...annotations, readOnlyHint: true };
}

/** Checks what a tool's callback has returned, also against its output schema, and makes it a result. */
function toToolResult(
  name: string,
  output: PreparedSchema | undefined,
  { revision }: Invocation,
  value: unknown,
): MaybePromise<Result> {
  let result = (typeof value === 'string' ? { content: [{ type: 'text', text: value }] } : value) as CallToolResult;
  if (isInterim(result)) return result;
  if (result?.isError === true) return asJson(name, result);
  if (result?._meta) result = { ...result, ...asJson(name, { _meta: result._meta }) };
  if (result?.structuredContent === undefined) {
    if (output) throw invalidToolResult(name, 'structuredContent: missing, though the tool has an output schema');
    if (result?.content === undefined) throw invalidToolResult(name, 'expected text, content or structuredContent');
    return result;
  }
  if (!output) return withStructured(name, result, result.structuredContent);
  return andThen(output.validateResult(result.structuredContent), (verdict) => {
    if (verdict.issues) throw invalidToolResult(name, `structuredContent: ${describeIssues(verdict.issues)}`);
    const checked = withStructured(name, result, verdict.value);
    if (!revision.downgradesResults) return checked;
    return andThen(output.toJson('output'), (schema) => withOutputSchema(checked, schema));
  });
}

function invalidToolResult(name: string, issues: string): Error {
  return new InvalidResultError({ method: 'tools/call', params: { name } }, issues);
}

function asJson<T>(name: string, value: T, place = ''): T {
  const json = toJsonValue(value);
  if (json.issues) throw invalidToolResult(name, place + describeIssues(json.issues));
  return json.value as T;
}

/** Sets `structuredContent`, and adds it as JSON text if the result lacks content: many hosts read only the text. */
function withStructured(name: string, result: CallToolResult, data: unknown): CallToolResult {
  const structuredContent = asJson(name, data, 'structuredContent: ');
  const needsText = result.content == null || (result.content.length === 0 && !isRecord(structuredContent));
  const content = needsText ? [{ type: 'text' as const, text: textCopyOf(structuredContent) }] : result.content;
  return { ...result, content, structuredContent };
}

/** The JSON text of structured content. The copy can make a message three times as long, so a huge one is left out. */
function textCopyOf(data: unknown): string {
  // A transform may have given undefined, which is refused afterwards.
  const text = JSON.stringify(data);
  const isHuge = text?.length > MIN_HUGE_TEXT_LENGTH && bytesOf(text) > heapShare() / 4;
  return isHuge ? 'The result is too large to repeat as text. It is in structuredContent.' : text;
}
