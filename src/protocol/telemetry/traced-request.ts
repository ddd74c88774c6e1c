import type { Route } from '../rpc/connection.js';
import type { Result } from '../types.js';
import type { OperationInit, Traceable } from './operation.js';
import { traced } from './tracing.js';

/** Traces a request that `request` sends, and which gets its id there. */
export async function tracedRequest(
  init: Omit<OperationInit, 'role'>,
  { send, cancel }: Route,
  request: (message: Traceable, route: Route) => Promise<Result>,
): Promise<Result> {
  return traced({ ...init, role: 'send' }, (operation) =>
    request(operation.message, {
      cancel,
      send(message, options) {
        operation.setRequestId(message.id);
        return send(message, options);
      },
    }),
  );
}
