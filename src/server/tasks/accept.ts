import { BackendError } from '../../backend/backend.js';
import { ownerOf } from '../../protocol/auth-info.js';
import { randomId } from '../../protocol/bytes.js';
import { ToolError } from '../../protocol/errors.js';
import { TextTransport } from '../../protocol/text-transport.js';
import type { Result } from '../../protocol/types.js';
import type { AnyCallback, RegisteredTool } from '../catalog/tool.js';
import type { ToolRequest, Tools } from '../catalog/tools.js';
import type { Channel } from '../channel.js';
import { exchangeOf, type ServerContext } from '../context.js';
import type { Exchange } from '../exchange.js';
import { packAuth } from '../fleet/auth.js';
import { refuseForBackend } from '../fleet/outage.js';
import { Link } from '../link.js';
import { isInterim } from '../result.js';
import { takesTasks, tasksRequired } from './offer.js';
import { TaskRecord } from './record.js';
import { TaskRun } from './run.js';
import type { TaskJob } from './worker.js';

const TTL_MS = 24 * 3600 * 1000;

/** Serves a call of a task tool that middleware and guards have let through: as a task if it can, or else inline. */
export async function acceptCall(
  tools: Tools,
  tool: RegisteredTool,
  request: ToolRequest,
  ctx: ServerContext,
): Promise<Result> {
  const exchange = exchangeOf(ctx);
  const { required, before } = tool.taskOptions;
  const canBeTask = (): boolean => takesTasks(exchange) && exchange.request.method === 'tools/call';
  if (required && !canBeTask()) throw tasksRequired();

  return tools.run(tool, request, ctx, async (first) => {
    const prepared = await (before as AnyCallback | undefined)?.(first, ctx);
    if (isInterim(prepared as Result)) return prepared;
    exchange.signal.throwIfAborted();
    // Asked again, since a retry has capabilities of its own.
    if (canBeTask()) {
      const created = createTask(tools, tool, request, ctx, prepared);
      // A 503 says that nothing has run, and that the call may be sent again.
      return before ? created : created.catch(refuseForBackend);
    }
    if (required) throw tasksRequired();
    Object.assign(ctx, { prepared });
    return tool.callback(first, ctx);
  });
}

async function createTask(
  tools: Tools,
  tool: RegisteredTool,
  { params }: ToolRequest,
  ctx: ServerContext,
  prepared: unknown,
): Promise<Result> {
  const exchange = exchangeOf(ctx);
  const { server, carrier, context } = exchange;
  const { hub, remote } = carrier.channel;
  // Middleware's copy of the context does not follow a retry.
  const { authInfo } = (carrier.context === context ? ctx.http : context.http) ?? {};
  const { ttlMs = TTL_MS, pollIntervalMs } = tool.taskOptions;
  const { scopes, scopeChallenge } = tool.config;
  const task = new TaskRecord(hub, randomId(), {
    owner: ownerOf(authInfo),
    tool: params.name,
    scopes,
    arguments: scopeChallenge && params.arguments,
    createdAt: Date.now(),
    ttlMs,
    pollIntervalMs,
  });
  const call = {
    name: params.name,
    arguments: params.arguments,
    _meta: { ...params._meta, ...carrier.request.params?._meta },
  };

  if (hub.fleet && hub.backend.jobs) {
    const job: TaskJob = { server: server.info.name, call, prepared, auth: packAuth(authInfo) };
    const payload = JSON.stringify(job);
    await task.create();
    await hub.backend.jobs.add(task.id, payload).catch(async (error) => {
      await task.remove().catch(() => undefined);
      if (!(error instanceof BackendError && error.reason === 'down')) throw error;
      // The job may have arrived all the same. A 503 would invite the client to send it again.
      throw new ToolError('The server lost its backend while it queued this task, which may run or not');
    });
    hub.fleet.work();
  } else {
    const max = hub.limits.runningCalls;
    if (TaskRun.countOn(hub) >= max)
      throw new BackendError('full', `${max} tasks are already running (limits.runningCalls)`);
    const http = carrier.channel.http && { webRequest: () => carrier.channel.http?.webRequest() };
    const channel: Channel = { hub, remote, authInfo, http, connection: hostOf(carrier.channel) };
    // A server that a factory made for this call is closed when the task ends, not when the call does.
    const onstart = (running: Exchange): void => {
      [running.onend, exchange.onend] = [exchange.onend, undefined];
    };
    await new TaskRun(task, { server, tools, tool, call, channel, extras: { ...ctx, prepared }, onstart }).startHere();
  }
  return { resultType: 'task', ...task.describe() };
}

/** Tasks outlive any connection but that of the host that started the process, which does not come back. */
function hostOf({ connection, remote }: Channel): Channel['connection'] {
  return connection instanceof Link && connection.transport instanceof TextTransport && !remote
    ? connection
    : undefined;
}
