// The part of `openTelemetry: true` that is always loaded. The recorder and `@opentelemetry/api` load on first use.
import { andThen, type MaybePromise, orUndefined, recover } from '../../util/maybe-promise.js';
import { ProtocolError, toError } from '../errors.js';
import type { Result } from '../types.js';
import type { Operation, OperationInit, Peer, Traceable } from './operation.js';
import type { Recorder } from './recorder.js';

let recorder: MaybePromise<Recorder> | undefined;

/** Loads the recorder once. After that tracing is synchronous, so it keeps the order of messages. */
function loadRecorder(): MaybePromise<Recorder> {
  recorder ??= import('./recorder.js').then(async ({ createRecorder }) => {
    recorder = await createRecorder();
    return recorder;
  });
  return recorder;
}

export function startOperation(init: OperationInit): MaybePromise<Operation> {
  return andThen(loadRecorder(), (loaded) => loaded.start(init));
}

/** Runs `work` as an operation, which ends with its result or its exception. */
export function traced<T>(init: OperationInit, work: (operation: Operation) => MaybePromise<T>): MaybePromise<T> {
  return andThen(startOperation(init), (operation) => {
    const succeed = (value: T): T => {
      operation.end({ result: value as Result | undefined });
      return value;
    };
    const fail = (thrown: unknown): never => {
      operation.end(thrown instanceof ProtocolError ? { error: thrown } : { cause: toError(thrown) });
      throw thrown;
    };
    const run = (): MaybePromise<T> => operation.run(() => work(operation));
    return recover(() => andThen(run(), succeed), fail);
  });
}

/** Sends a message, and traces it if it is a notification. */
export function tracedSend<Message extends object>(
  init: Omit<OperationInit, 'role' | 'message'>,
  message: Message,
  send: (message: Message) => MaybePromise<void>,
): MaybePromise<void> {
  if ('id' in message || !('method' in message)) return send(message);
  return traced({ ...init, role: 'send', message: message as Traceable }, (sending) =>
    send(sending.message as Message),
  );
}

/** Records the duration of a session. A failure to load the recorder is ignored: its requests have reported that. */
export function recordSession(side: OperationInit['side'], peer: Peer, milliseconds: number, error?: Error): void {
  orUndefined(() => andThen(loadRecorder(), (loaded) => loaded.recordSession(side, peer, milliseconds, error)));
}
