import { INVALID_PARAMS, INVALID_REQUEST } from '../protocol/constants.js';
import { ProtocolError, ProtocolErrorCode, toError } from '../protocol/errors.js';
import { encodeHeaderValue, type HeaderParameter, headerParameters, parameterValue } from '../protocol/headers.js';
import { describeIssues } from '../protocol/issues.js';
import { LruMap } from '../protocol/lru.js';
import type { CallToolRequestParams, CallToolResult, Tool } from '../protocol/types.js';
import { type Check, compileJsonSchema } from '../schema/json/compile.js';
import { fetchList } from './lists.js';
import { codeOf } from './negotiate.js';
import type { CallToolRequestOptions } from './options.js';
import { unsupportedResult } from './results.js';
import type { Session } from './session.js';

/** What is worked out from a tool's schemas when it is first called. */
interface Prepared {
  parameters: HeaderParameter[];
  /** The output schema as JSON, which is the key of its compiled check. */
  output: string | undefined;
}

const MAX_TOOLS = 100_000;
const MAX_COMPILED = 256;

/** The tools that were last listed, and the calls that rely on their schemas. */
export class ToolIndex {
  /** Counts changes, so that a list that was on its way during one is not believed. */
  generation = 0;
  readonly #session: Session;
  readonly #tools = new LruMap<string, Tool>(MAX_TOOLS);
  readonly #prepared = new WeakMap<Tool, Prepared>();
  readonly #checks = new LruMap<string, Check>(MAX_COMPILED);

  constructor(session: Session) {
    this.#session = session;
  }

  get mirrorsHeaders(): boolean {
    return this.#session.revision.era === 'modern' && this.#session.link.transport.hasPerRequestStream === true;
  }

  learn(tools: Tool[], generation: number, isWhole: boolean): void {
    if (generation !== this.generation) return;
    if (isWhole) this.#tools.clear();
    for (const tool of tools) this.#tools.set(tool.name, tool);
  }

  clear(): void {
    this.generation++;
    this.#tools.clear();
  }

  async call(params: CallToolRequestParams, options: CallToolRequestOptions): Promise<CallToolResult> {
    const { client } = this.#session.link;
    const tool = options.toolDefinition ?? this.#tools.get(params.name);
    const prepared = tool && this.#prepare(tool);
    // Compiled before the call, so that a broken schema cannot cost the result of a tool that has run.
    const output = prepared?.output;
    const check =
      output === undefined ? undefined : (this.#checks.get(output) ?? (await this.#compile(params.name, output)));
    const sending = prepared?.parameters.length ? withHeaders(options, prepared.parameters, params.arguments) : options;
    let result: CallToolResult;
    try {
      result = await client.request({ method: 'tools/call', params }, sending);
    } catch (error) {
      const isMismatch = codeOf(error) === ProtocolErrorCode.HeaderMismatch && this.mirrorsHeaders;
      const toolDefinition = isMismatch && !options.toolDefinition && (await this.#relist(params.name, options));
      if (toolDefinition) return this.call(params, { ...options, toolDefinition });
      throw error;
    }
    if (result.resultType === 'input_required' || (result.resultType === 'task' && options.allowTask)) return result;
    if (result.resultType !== undefined) throw unsupportedResult('tools/call', result);
    if (check && !result.isError) assertOutput(params.name, result, check);
    return result;
  }

  /** The server has refused the call unrun, since the tool wants other headers than we knew. */
  async #relist(name: string, options: CallToolRequestOptions): Promise<Tool | undefined> {
    const { signal, timeout, maxTotalTimeout, headers, clientCapabilities } = options;
    const listing = { signal, timeout, maxTotalTimeout, headers, clientCapabilities, cacheMode: 'refresh' } as const;
    const { tools } = await fetchList(this.#session, 'tools/list', undefined, listing);
    return tools.find((tool) => tool.name === name);
  }

  #prepare(tool: Tool): Prepared {
    let prepared = this.#prepared.get(tool);
    if (!prepared) {
      const parameters = this.mirrorsHeaders ? headerParameters(tool.inputSchema) : [];
      prepared = { parameters, output: tool.outputSchema && JSON.stringify(tool.outputSchema) };
      this.#prepared.set(tool, prepared);
    }
    return prepared;
  }

  async #compile(name: string, schema: string): Promise<Check> {
    try {
      const check = await compileJsonSchema(JSON.parse(schema), this.#session.link.client.options.jsonSchemaValidator);
      this.#checks.set(schema, check);
      return check;
    } catch (error) {
      const message = `The tool ${name} was not called, since its outputSchema is invalid: ${toError(error).message}`;
      throw new ProtocolError(INVALID_PARAMS, message);
    }
  }
}

function withHeaders(options: CallToolRequestOptions, parameters: HeaderParameter[], args: unknown): typeof options {
  const headers = { ...options.headers };
  for (const parameter of parameters) {
    const value = parameterValue(parameter, args);
    if (value !== undefined) headers[parameter.header] = encodeHeaderValue(String(value));
  }
  return { ...options, headers };
}

/** The tool has run, so the error carries its result as `data.result`. */
function assertOutput(name: string, result: CallToolResult, check: Check): void {
  if (result.structuredContent === undefined) {
    const message = `The tool ${name} has an output schema but did not return structured content`;
    throw new ProtocolError(INVALID_REQUEST, message, { result });
  }
  const { issues } = check(result.structuredContent);
  if (!issues) return;
  const message = `The structured content of ${name} does not match the tool's output schema: ${describeIssues(issues)}`;
  throw new ProtocolError(INVALID_PARAMS, message, { result });
}
