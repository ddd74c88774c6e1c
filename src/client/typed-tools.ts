// Implements `client.tools`, which exposes a server's tools as functions, and infers their types from the server's.
import { dataOf, type ToolSignature, textOf } from '../protocol/conventions/tool-data.js';
import { ToolError } from '../protocol/errors.js';
import type { CallToolRequestParams, CallToolResult } from '../protocol/types.js';
import type { CallToolRequestOptions } from './options.js';

/** A value as JSON carries it: a `Date` is ISO text. */
type Received<T> = T extends { toJSON(): infer Json }
  ? Json
  : T extends bigint
    ? number
    : T extends ReadonlyMap<unknown, infer Value>
      ? Record<string, Received<Value>>
      : T extends ReadonlySet<infer Member>
        ? Received<Member>[]
        : T extends object
          ? { [Key in keyof T]: Received<T[Key]> }
          : T;

/** A `Date` may also be sent as ISO text. */
type Sent<T> = T extends Date ? Date | string : T extends object ? { [Key in keyof T]: Sent<T[Key]> } : T;

/** The options of `callTool`, without those that make it resolve before the tool has finished. */
type CallOptions = Omit<CallToolRequestOptions, 'allowTask' | 'allowInputRequired'>;

type ToolFunction<Input, Output> = (
  ...call: Record<never, never> extends Input
    ? [args?: Input, options?: CallOptions]
    : [args: Input, options?: CallOptions]
) => Promise<Output>;

type Defined = { key: string; '~types': ToolSignature };

// biome-ignore lint/suspicious/noExplicitAny: every typed function must be assignable to this one
type UntypedTools = Record<string, (args?: any, options?: CallOptions) => Promise<unknown>>;

/** The type of `client.tools`, from the type of an `McpServer`, of a factory of one, or from `ToolTypes`. */
export type ToolFunctions<Server> = unknown extends Server
  ? UntypedTools
  : Server extends (...args: never[]) => infer Made
    ? ToolFunctions<Awaited<Made>>
    : Server extends { '~tools': readonly Defined[] }
      ? {
          readonly [Tool in Server['~tools'][number] as Tool['key']]: ToolFunction<
            Sent<Tool['~types']['input']>,
            Received<Tool['~types']['output']>
          >;
        }
      : Server extends Record<keyof Server, ToolSignature>
        ? { readonly [Name in keyof Server]: ToolFunction<Server[Name]['input'], Server[Name]['output']> }
        : UntypedTools;

type CallTool = (params: CallToolRequestParams, options?: CallOptions) => Promise<CallToolResult>;

/** `await` and `JSON.stringify` look these up, and must not call a tool. */
const RESERVED = ['then', 'toJSON'];

/** An object with a function for every name. A failed result is thrown as a `ToolError`, and is its `cause`. */
export function toolFunctions(callTool: CallTool): UntypedTools {
  const functionFor =
    (name: string): UntypedTools[string] =>
    async (args, options) => {
      const result = await callTool({ name, arguments: args ?? {} }, options);
      if (result.isError) throw new ToolError(textOf(result) || `The tool ${name} failed`, { cause: result });
      return dataOf(result);
    };
  const get = (base: object, name: string | symbol): unknown =>
    typeof name === 'symbol' || name in base || RESERVED.includes(name) ? Reflect.get(base, name) : functionFor(name);
  return new Proxy({}, { get });
}
