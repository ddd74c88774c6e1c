import { Client, type ClientOptions } from 'mcpwire/client';
import { type CreateMcpHandlerOptions, createMcpHandler, type ServerSource } from 'mcpwire/server';
import { expect, onTestFinished, vi } from 'vitest';
import { collect, headersFor, INFO, type Json, modern, type user } from '../support/wire.js';

export const WITH_TASKS = { extensions: { 'io.modelcontextprotocol/tasks': {} }, elicitation: {} };

export const soon = <T>(check: () => T | Promise<T>, timeout = 15_000) => vi.waitFor(check, { timeout, interval: 20 });

export const textOf = (result: Json): string => result.content[0].text;

/** One instance of a server, called through `fetch` as `authInfo` says, until the test ends. */
export function instance(source: ServerSource, options: CreateMcpHandlerOptions = {}) {
  const handler = createMcpHandler(source, options);
  onTestFinished(() => handler.close({ drainMs: 0 }));
  type Extra = { authInfo?: ReturnType<typeof user>; headers?: Record<string, string>; signal?: AbortSignal };
  const send = (method: string, message: Json, { authInfo, headers, signal }: Extra = {}) => {
    const name = message?.params?.taskId;
    const all = { ...headersFor(message), ...(name && { 'mcp-name': name }), ...headers };
    const body = message && JSON.stringify(message);
    return handler.fetch(new Request('http://localhost/mcp', { method, headers: all, body, signal }), { authInfo });
  };
  const post = (message: Json, extra?: Extra) => send('POST', message, extra);
  const call = async (message: Json, extra?: Extra) => (await collect(post(message, extra))).at(-1);
  const request = (method: string, params: Json, extra?: Extra) => call(modern(method, params, WITH_TASKS), extra);
  const start = async (name: string, args: Json = {}, extra?: Extra): Promise<string> => {
    const reply = await request('tools/call', { name, arguments: args }, extra);
    expect(reply).toMatchObject({ result: { resultType: 'task', status: 'working' } });
    return reply.result.taskId;
  };
  const reaches = (taskId: string, status: string, extra?: Extra) =>
    soon(async () => {
      const { result } = await request('tasks/get', { taskId }, extra);
      expect(result.status).toBe(status);
      return result;
    });
  return { handler, send, post, call, request, start, reaches };
}

export async function connect(url: URL, options?: ClientOptions): Promise<Client> {
  const client = new Client(INFO, options);
  onTestFinished(() => client.close());
  await client.connect(url);
  return client;
}
