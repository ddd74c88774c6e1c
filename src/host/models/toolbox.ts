import type { CallToolRequestOptions, Client } from '../../client/index.js';
import { PORTABLE_ARGUMENT_NAME, PORTABLE_TOOL_NAME } from '../../protocol/display-name.js';
import { toError } from '../../protocol/errors.js';
import { listOf } from '../../schema/json/walk.js';
import { repairerFor } from '../../schema/repair.js';
import type { JsonSchema } from '../../schema/types.js';
import { type CallToolResult, fitName, type Tool } from '../../server/index.js';
import { isRecord } from '../../util/record.js';
import { type ObjectSchema, toCommonSchema } from './common-schema.js';

export interface ModelToolsOptions {
  /** The tools that the model may see and call. By default, all that the client lists. */
  tools?: readonly Tool[];
}

/** A client's tools in the format of one model API. */
export interface ModelTools<Definition, Reply, Result> {
  /** For the `tools` of a request. */
  readonly tools: Definition[];
  /**
   * Runs the tool calls in a model's reply side by side, and gives their results in the same order, or none if it has no
   * call. A call that fails becomes a result that tells the model why. It rejects only if `signal` is aborted.
   */
  run(reply: Reply, options?: CallToolRequestOptions): Promise<Result[]>;
}

export type ToolClient = Pick<Client, 'listTools' | 'callTool'>;

/** A tool as a model sees it. */
export interface ModelTool {
  name: string;
  description: string | undefined;
  schema: ObjectSchema;
  /** Turns the model's arguments into what the schema describes. */
  decode(args: unknown): unknown;
}

/** Lists a client's tools under names that every model API accepts, and maps a model's calls back to them. */
export class Toolbox {
  readonly tools: ModelTool[] = [];
  readonly #client: ToolClient;
  readonly #byName = new Map<string, { own: Tool; shown: ModelTool; argumentNames: Map<string, string> }>();

  static async of(client: ToolClient, { tools }: ModelToolsOptions): Promise<Toolbox> {
    return new Toolbox(client, tools ?? (await client.listTools()).tools);
  }

  private constructor(client: ToolClient, tools: readonly Tool[]) {
    this.#client = client;
    const byOwnName = new Map(tools.map((tool) => [tool.name, tool]));
    for (const [name, ownName] of portableNames([...byOwnName.keys()], PORTABLE_TOOL_NAME)) {
      const own = byOwnName.get(ownName) as Tool;
      const common = toCommonSchema(own.inputSchema);
      const argumentNames = portableNames(Object.keys(common.properties), PORTABLE_ARGUMENT_NAME);
      const schema = withArgumentNames(common, argumentNames);
      const decode = (args: unknown): unknown => repairerFor(schema)(args, 'keep');
      const shown = { name, description: own.description ?? own.title, schema, decode };
      this.tools.push(shown);
      this.#byName.set(name, { own, shown, argumentNames });
    }
  }

  /** Runs a model's tool call, whose `args` is an object or its JSON text. A failure becomes an error result. */
  async call(name: string | undefined, args: unknown, options?: CallToolRequestOptions): Promise<CallToolResult> {
    try {
      const tool = this.#byName.get(String(name));
      if (!tool) throw new Error(`There is no tool named ${name}`);
      const decoded = Object.entries(tool.shown.decode(readArguments(args)) as object);
      const named = Object.fromEntries(decoded.map(([key, value]) => [tool.argumentNames.get(key) ?? key, value]));
      return await this.#client.callTool({ name: tool.own.name, arguments: named }, options);
    } catch (error) {
      options?.signal?.throwIfAborted();
      return { isError: true, content: [{ type: 'text', text: toError(error).message }] };
    }
  }
}

function readArguments(args: unknown): JsonSchema {
  let value = args ?? {};
  try {
    if (typeof args === 'string') value = JSON.parse(args.trim() || '{}');
  } catch (cause) {
    throw new Error(`The tool was not called, since its arguments are not valid JSON: ${toError(cause).message}`);
  }
  if (isRecord(value)) return value;
  throw new Error('The tool was not called, since its arguments are not an object');
}

/** Maps unique names that match `pattern` to the originals. A name that already matches is kept. */
function portableNames(names: string[], pattern: RegExp): Map<string, string> {
  const taken = new Set(names.filter((name) => pattern.test(name)));
  const entries = names.map((name): [string, string] => {
    if (pattern.test(name)) return [name, name];
    const fitted = fitName(name, 56).replace(/^(?![a-z_])/i, '_');
    let free = fitted;
    for (let count = 2; taken.has(free); count++) free = `${fitted}_${count}`;
    taken.add(free);
    return [free, name];
  });
  return new Map(entries);
}

function withArgumentNames(schema: ObjectSchema, names: Map<string, string>): ObjectSchema {
  const properties = Object.fromEntries([...names].map(([shown, own]) => [shown, schema.properties[own]]));
  const required = [...names].filter(([, own]) => listOf(schema.required).includes(own)).map(([shown]) => shown);
  return { ...schema, properties, ...(schema.required && { required }) };
}
