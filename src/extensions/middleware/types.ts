import type { CallToolRequest, Result, ServerContext } from '../../server/index.js';

/** Middleware for `server.use('tools/call', ...)`. It fits any server, whatever its `locals` are. */
export type ToolMiddleware<Context extends ServerContext = ServerContext> = <Outcome extends Result>(
  request: CallToolRequest,
  ctx: Context,
  next: () => Promise<Outcome>,
) => Promise<Outcome>;
