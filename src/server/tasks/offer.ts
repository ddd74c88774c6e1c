// All that a server knows of tasks until one is asked for. The rest is loaded then.
import { TASKS_EXTENSION_ID } from '../../core/ext/task-builders.js';
import { MissingRequiredClientCapabilityError } from '../../protocol/errors.js';
import type { Result } from '../../protocol/types.js';
import type { RegisteredTool } from '../catalog/tool.js';
import type { ToolRequest, Tools } from '../catalog/tools.js';
import type { ServerContext } from '../context.js';
import type { Exchange } from '../exchange.js';
import type { Server } from '../server.js';

/** The tools of each server that offers tasks. */
export const toolsWithTasks: WeakMap<Server, Tools> = /* @__PURE__ */ new WeakMap();

export function offerTasks(server: Server, tools: Tools): void {
  if (toolsWithTasks.has(server)) return;
  toolsWithTasks.set(server, tools);
  server.registerCapabilities({ extensions: { [TASKS_EXTENSION_ID]: {} } });
  for (const method of ['tasks/get', 'tasks/update', 'tasks/cancel']) {
    server._install(method, {
      run: async (request, ctx) => (await import('./methods.js')).serveTaskMethod(tools, request, ctx),
    });
  }
}

export async function callTaskTool(
  tools: Tools,
  tool: RegisteredTool,
  request: ToolRequest,
  ctx: ServerContext,
): Promise<Result> {
  return (await import('./accept.js')).acceptCall(tools, tool, request, ctx);
}

export function takesTasks({ carrier: { caller } }: Exchange): boolean {
  return caller.revision.era === 'modern' && caller.capabilities.extensions?.[TASKS_EXTENSION_ID] !== undefined;
}

export function tasksRequired(): Error {
  return new MissingRequiredClientCapabilityError({
    requiredCapabilities: { extensions: { [TASKS_EXTENSION_ID]: {} } },
  });
}
