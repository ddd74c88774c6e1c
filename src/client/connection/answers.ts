// Answers the server's questions with the application's request handlers.

import { errorResponse, INTERNAL_ERROR, INVALID_PARAMS, ProtocolError, toError } from '../../protocol/errors.js';
import { schemasOf, wireIssues } from '../../protocol/messages/check.js';
import { repairWire, withoutNullFields } from '../../protocol/messages/repair.js';
import { missingCapability, QUESTIONS } from '../../protocol/questions.js';
import type * as Spec from '../../protocol/types.js';
import type { ClientRequestOptions } from '../options.js';
import type { HttpSession } from '../transports/transport.js';
import type { ClientConnection } from './connection.js';
import { withPlainFields } from './form-fields.js';

/** Runs the handler of a server's request, whether that came as a message or inside an `input_required` result. */
export async function answer(
  connection: ClientConnection,
  received: Spec.JSONRPCRequest,
  signal: AbortSignal,
  { onquestion }: ClientRequestOptions = {},
  session: HttpSession = connection.transport,
): Promise<Spec.Result> {
  const { config, sessions } = connection;
  const { app, capabilities } = config;
  const wire = schemasOf(received.method);
  const request = wire ? repairWire(wire.request, withPlainFields(received)) : received;
  const { id, method, params } = request;
  const send = app.request.bind(app);
  const notify: typeof app.notification = async (notification, options) => {
    // In a later session or connection, the progress token may be another question's.
    const isStale = notification.method === 'notifications/progress' && (signal.aborted || sessions.isEarlier(session));
    if (!isStale) await app.notification(notification, options);
  };
  const ctx = { sessionId: session.sessionId, mcpReq: { id, method, _meta: params?._meta, signal, send, notify } };
  if (onquestion && method !== 'ping') return onquestion(request, ctx);

  const isElicitation = method === 'elicitation/create';
  if (isElicitation) assertModeIsDeclared(capabilities, request);
  const given = await connection.handle(request, () =>
    app._handlers.run(request, ctx, app._handlers.requests.get(method)),
  );
  const schema = QUESTIONS.has(method) ? wire?.result : undefined;
  // A form's empty fields are left out, since the protocol has no null for them.
  const result = schema && isElicitation ? repairWire(schema, withoutNullFields(given, 'content')) : given;
  const issues = schema && wireIssues(schema, result);
  if (issues) throw new ProtocolError(INVALID_PARAMS, `The handler of ${method} gave an invalid result: ${issues}`);
  const fillsDefaults = isElicitation && capabilities.elicitation?.form?.applyDefaults;
  return fillsDefaults ? withDefaults(params as Spec.ElicitRequestParams, result as Spec.ElicitResult) : (result ?? {});
}

/** Identifies a server's request among those of all sessions, each of which may use the same ids. */
export function requestKey({ sessionId }: HttpSession, id: Spec.RequestId): string {
  return JSON.stringify([sessionId, id]);
}

/** Answers a legacy server's request. If it is a question, the related call's timeout is paused meanwhile. */
export function serveRequest(
  connection: ClientConnection,
  request: Spec.JSONRPCRequest,
  session: HttpSession,
  relatedRequestId: Spec.RequestId | undefined,
  reply: (response: Spec.JSONRPCResponse) => void,
): void {
  const { id } = request;
  const controller = new AbortController();
  const resume =
    relatedRequestId !== undefined && QUESTIONS.has(request.method) ? connection.pause(relatedRequestId) : undefined;
  const finish = (response?: Spec.JSONRPCResponse): void => {
    if (!link.remove()) return;
    resume?.();
    if (response) reply(response);
  };
  const call = {
    id: requestKey(session, id),
    cancel(reason: Error): void {
      finish();
      controller.abort(reason);
    },
  };
  const link = connection.running.add(call);
  answer(connection, request, controller.signal, connection.optionsOf(relatedRequestId), session).then(
    (result) => finish({ jsonrpc: '2.0', id, result }),
    (thrown) => controller.signal.aborted || finish(errorResponse(id, toWireError(connection, toError(thrown)))),
  );
}

/** The error to send for a handler's exception. A remote server sees only the message of a `ProtocolError`. */
export function toWireError(connection: ClientConnection, error: Error): Spec.JSONRPCErrorResponse['error'] {
  if (error instanceof ProtocolError) return error;
  if (!connection.transport.remote) return { code: INTERNAL_ERROR, message: error.message };
  connection.report(error);
  return { code: INTERNAL_ERROR, message: 'The client failed to answer' };
}

function assertModeIsDeclared(capabilities: Spec.ClientCapabilities, request: Spec.JSONRPCRequest): void {
  if (!capabilities.elicitation || !request.params) return;
  if (!missingCapability(request as unknown as Spec.InputRequest, capabilities)) return;
  throw new ProtocolError(INVALID_PARAMS, `The client does not take ${request.params.mode ?? 'form'} elicitation`);
}

function withDefaults(params: Spec.ElicitRequestParams, result: Spec.ElicitResult): Spec.Result {
  if (params.mode === 'url' || result.action !== 'accept') return result;
  const defaults = Object.entries(params.requestedSchema.properties)
    .filter(([name, field]) => field.default !== undefined && result.content?.[name] === undefined)
    .map(([name, field]) => [name, field.default]);
  return { ...result, content: { ...result.content, ...Object.fromEntries(defaults) } };
}
