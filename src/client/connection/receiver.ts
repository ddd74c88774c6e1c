import { SUBSCRIPTION_ID_META_KEY } from '../../protocol/constants.js';
import { errorResponse, INVALID_REQUEST, ProtocolError, toError } from '../../protocol/errors.js';
import { CLIENT_LIMITS, LIMITS } from '../../protocol/limits.js';
import { readNotification } from '../../protocol/messages/check.js';
import { explainFrame, toMessage } from '../../protocol/messages/frames.js';
import { strayResponse } from '../../protocol/rpc/connection.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import { listenTo, TextTransport } from '../../protocol/transport/transport.js';
import type * as Spec from '../../protocol/types.js';
import { detached } from '../../util/detached.js';
import { type ClientExtra, type HttpSession, isSessionLost, statusOf } from '../transports/transport.js';
import { requestKey, serveRequest } from './answers.js';
import { answersCancellation } from './cancellations.js';
import type { ClientConnection } from './connection.js';

/** While this many responses are waiting to be sent, further requests from the server are ignored. */
const MAX_UNSENT_ANSWERS = 1000;
const AMBIGUOUS = 'Two open requests have this id';

/**
 * Routes all that arrives on a connection's transport: a response to its pending request, and a request or a
 * notification to its handler. `onnotification` sees each notification before its handler does.
 */
export function receiveMessages(
  connection: ClientConnection,
  onnotification: (notification: Spec.JSONRPCNotification) => void,
): void {
  const { transport, config } = connection;
  const handlers = config.app._handlers;
  const isChecked = transport instanceof TextTransport;
  let unsentAnswers = 0;
  listenTo(transport, {
    onmessage: (frame, extra) => {
      const message = isChecked ? frame : toMessage(frame);
      if (message) receive(message, extra);
      else receiveIrregular(frame, extra);
    },
    onerror: (error) => connection.warn(error),
    onclose: () => connection.drop(transport.closeReason ?? connectionClosed()),
  });
  transport.onirregular = receiveIrregular;
  transport.setLimits?.({ ...CLIENT_LIMITS, ...config.options.limits });

  function receive(message: Spec.JSONRPCMessage, extra: ClientExtra | undefined): void {
    if (connection.closed) return;
    connection.debug?.('in', message);
    try {
      if (!('method' in message)) {
        if (connection.settle(message) || connection.wasAbandoned(message.id) || answersCancellation(message)) return;
        if (message.id === undefined) receiveIrregular(message, extra);
        else connection.warn(strayResponse(message));
      } else if (extra?.relatedRequestId !== undefined) serve(message, extra.relatedRequestId);
      // Leave the async context, which on a shared channel is that of whichever call opened the channel.
      else detached(() => serve(message));
    } catch (error) {
      connection.report(error);
    }
  }

  function serve(message: Spec.JSONRPCRequest | Spec.JSONRPCNotification, relatedRequestId?: Spec.RequestId): void {
    if ('id' in message) answer(message, relatedRequestId);
    else connection.runCallback(() => connection.handle(message, () => notify(message, relatedRequestId)));
  }

  /** Handles a batch, an error without an id, or an invalid frame. At most one call fails for it. */
  function receiveIrregular(frame: unknown, extra: ClientExtra | undefined): void {
    if (connection.closed) return;
    const batch = Array.isArray(frame) && frame.length <= LIMITS.batch ? frame.map(toMessage) : [];
    if (batch.length > 0 && batch.every((message) => message !== undefined)) {
      for (const message of batch) receive(message, extra);
      return;
    }
    const { id, error } = Object(frame) as Partial<Spec.JSONRPCErrorResponse>;
    if ((id ?? null) === null && typeof error?.code === 'number') {
      const refusal = ProtocolError.fromError(error.code, String(error.message), error.data);
      const [oldest] = connection.handshakeIds;
      if (oldest === undefined || !connection.fail(oldest, refusal)) connection.warn(refusal);
      return;
    }
    const problem = explainFrame(frame);
    const failure = new SdkError(SdkErrorCode.InvalidResult, `The server's reply cannot be used: ${problem.message}`);
    const hasFailedCall = problem.isResponse && problem.id !== undefined && connection.fail(problem.id, failure);
    if (!hasFailedCall) connection.warn(problem);
  }

  function answer(request: Spec.JSONRPCRequest, relatedRequestId: Spec.RequestId | undefined): void {
    const ignore = (why: string): void => connection.warn(new Error(`${why}; ${request.method} was ignored`));
    const isOverloaded = unsentAnswers >= MAX_UNSENT_ANSWERS || connection.running.size >= LIMITS.runningCalls;
    const { id } = request;
    const { sessions } = connection;
    const session = sessions.of(relatedRequestId);
    // A call does not wait for the answer to a ping.
    const callId = request.method === 'ping' ? undefined : relatedRequestId;
    if (connection.isModern && !sessions.isEarlier(session)) ignore('A modern server may not send requests');
    else if (isOverloaded) ignore('The server sends too many requests at once');
    // Such a transport still delivers the old session's requests. Of two with one id, nothing tells which is the new one.
    else if (
      sessions.wasRenewed &&
      !transport.reachesEarlierSessions &&
      connection.cancel(requestKey(session, id), AMBIGUOUS)
    ) {
      void reply(errorResponse(id, { code: INVALID_REQUEST, message: AMBIGUOUS }), session);
    } else serveRequest(connection, request, session, relatedRequestId, (response) => reply(response, session, callId));
  }

  async function reply(response: Spec.JSONRPCResponse, session: HttpSession, callId?: Spec.RequestId): Promise<void> {
    unsentAnswers++;
    try {
      await connection.sendTo(session, response);
    } catch (error) {
      // The answer cannot arrive, so the call that asked would never finish. Cancel it.
      const isFinal = statusOf(error) === 400 || isSessionLost(error);
      if (callId !== undefined && isFinal && connection.optionsOf(callId)) {
        connection.sendCancellation(callId, toError(error));
        connection.fail(callId, toError(error));
      } else connection.warn(error);
    }
    unsentAnswers--;
  }

  function notify(received: Spec.JSONRPCNotification, relatedRequestId: Spec.RequestId | undefined): void {
    const notification = readNotification(received);
    if (typeof notification === 'string') {
      connection.warn(new Error(`The server sent an invalid ${received.method}: ${notification}`));
      return;
    }
    const { method, params } = notification;
    // Where all messages share one channel, only this id ties a notification to its subscription.
    const isModern = connection.isModern;
    const subscriptionId = isModern ? (params?._meta?.[SUBSCRIPTION_ID_META_KEY] as Spec.RequestId) : undefined;
    const ownerId = relatedRequestId ?? subscriptionId;
    const owner = connection.optionsOf(ownerId);
    const isLegacyDuplicate = isModern && connection.speaksBothEras && /\/(?:list_changed|updated)$/.test(method);
    if (!owner && (subscriptionId !== undefined || isLegacyDuplicate)) return;

    const isUsed = handleProtocolNotification(notification, ownerId);
    if (isUsed && !handlers.notifications.has(method)) return;
    const deliver = (): void => {
      onnotification(notification);
      if (!owner?.onnotification) void handlers.notify(notification, undefined);
      else connection.runCallback(() => owner.onnotification?.(notification));
    };
    if (owner?.intercept && !isUsed) owner.intercept(notification, deliver);
    else deliver();
  }

  /** Handles progress, cancellations and acknowledgements. True if the notification was used. */
  function handleProtocolNotification(
    { method, params }: Spec.JSONRPCNotification,
    ownerId: Spec.RequestId | undefined,
  ): boolean {
    if (method === 'notifications/progress') return connection.progress(params as Spec.ProgressNotificationParams);
    if (method === 'notifications/cancelled') {
      const { requestId, reason } = params as { requestId: Spec.RequestId; reason?: string };
      if (!connection.optionsOf(requestId)?.onacknowledged)
        connection.cancel(requestKey(connection.sessions.of(ownerId), requestId), reason);
      else connection.fail(requestId, new SdkError(SdkErrorCode.RequestAborted, 'The server ended the subscription'));
      return true;
    }
    if (method !== 'notifications/subscriptions/acknowledged') return false;
    const onacknowledged = connection.optionsOf(ownerId)?.onacknowledged;
    if (onacknowledged) connection.pause(ownerId as Spec.RequestId);
    onacknowledged?.(params?.notifications as Spec.SubscriptionFilter, params?._meta);
    return true;
  }
}
