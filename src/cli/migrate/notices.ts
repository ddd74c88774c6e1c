/** Reports the changed defaults that touch a file, and the uses of v1 that no edit can mend. */
import { TASKS_REMEDY } from './names.js';
import { useInstead } from './registrations.js';
import { type Advice, manual, review } from './report.js';
import type { Source } from './source.js';
import type { Survey } from './survey.js';
import { CALLS, child, children, is, MEMBERS, nameOf, objectOf, outermost } from './syntax.js';
import { trace } from './trace.js';

const HTTP_SERVER = /^(sdk|server|node).*#(\w*StreamableHTTPServerTransport|SSEServerTransport|createMcpHandler)$/;

/** Matched against `module#name` of what a file calls or constructs. */
const CHANGED_DEFAULTS: [pattern: RegExp, advice: Advice][] = [
  [
    HTTP_SERVER,
    review(
      'A request from a web page at another origin is refused, and on loopback so is a foreign Host.',
      'If browsers or a local proxy call this server, list them in `allowedOrigins` and `allowedHosts`.',
    ),
  ],
  [
    HTTP_SERVER,
    review(
      'Over a network, a caller sees only the text of a ToolError or ProtocolError; others become a reference id.',
      'Throw ToolError for messages that the model should read, or set `exposeErrors: true` on the server.',
    ),
  ],
  [
    /#createMcpHandler$/,
    review('Clients of 2025 and older get a session.', "Pass `legacy: 'stateless'` to serve them without one."),
  ],
  [
    /#(StdioServerTransport|serveStdio)$/,
    review('While serving stdio, console.log writes to stderr.', 'Nothing to do, unless you log protocol messages.'),
  ],
  [
    /#McpServer$/,
    review(
      'Arguments sent as text ("7" for a number) are repaired, and schemas are published as draft 2020-12.',
      'Set `strictArguments: true` to refuse such arguments.',
    ),
  ],
  [
    /^sdk.*#McpServer$/,
    review('A call of an unknown tool is the error -32602, not an `isError` result.', 'Update tests that expect one.'),
  ],
  [
    /^sdk.*#Server$/,
    review('A handler is typed by its method.', "In TypeScript, return that method's result type, not ServerResult."),
  ],
  [
    /#Client$/,
    review(
      'A client negotiates the newest revision that the server has.',
      "Pass `versionNegotiation: { mode: 'legacy' }` to go on with the `initialize` handshake.",
    ),
  ],
  [
    /^sdk.*#Client$/,
    review(
      'A list call without a cursor gathers all pages. Timeouts and HTTP failures are an SdkError with a text `code`.',
      'Compare `code` with SdkErrorCode, not with a number; an HTTP status is in `status`.',
    ),
  ],
  [
    /^sdk.*#McpError$/,
    review('The message of an error no longer starts with "MCP error <code>: ".', 'Test `code`, not the message.'),
  ],
  [
    /#requireBearerAuth$/,
    review('Bearer auth must know the audience of its tokens.', 'See "Auth" in docs/migration.md for the option.'),
  ],
];

export function reportChanges(source: Source, survey: Survey): void {
  const reported = new Set<Advice>();
  for (const call of source.all(...CALLS, 'NewExpression')) {
    const { module, name } = trace(child(call, 'callee'));
    if (!module) continue;
    for (const [pattern, advice] of CHANGED_DEFAULTS) {
      if (pattern.test(`${module}#${name}`) && !reported.has(advice)) source.note(call, advice);
      if (pattern.test(`${module}#${name}`)) reported.add(advice);
    }
    for (const option of children(trace(child(call, 'arguments.1')).path, 'properties')) {
      if (nameOf(option) === 'taskStore') source.note(call, manual('There is no taskStore option.', TASKS_REMEDY));
    }
  }
  for (const access of source.all(...MEMBERS)) {
    const name = nameOf(access) ?? '';
    if (name === 'oninitialized' && access.key === 'left') {
      const problem = 'A server that hooks the handshake offers only the revisions that have one (2025 and older).';
      source.note(access, review(problem, 'To serve 2026-07-28 too, move this work into the handlers.'));
    }
    if (!/^(tool|prompt|resource|experimental|_[a-z]\w+)$/.test(name) || name === '_meta') continue;
    if ((survey.kindOf(objectOf(access)) ?? 'other') === 'other') continue;
    if (name === 'experimental') source.note(access, manual('There is no `experimental` API.', TASKS_REMEDY));
    else if (name.startsWith('_')) {
      if (is(objectOf(access), 'ThisExpression')) continue;
      source.note(access, manual(`${name} is private to the official SDK.`, 'Use the public API, or middleware.'));
    } else if (outermost(access).key !== 'callee' && survey.kindOf(objectOf(access)) === 'McpServer') {
      source.note(access, manual(`There is no .${name}() any more.`, useInstead(name)));
    }
  }
}
