import * as z from 'zod';
import { notification, request, requestId, result } from './base.js';
import { once } from './once.js';
import { openObject, string } from './parts.js';

const version = once(() => z.literal('2.0'));

export const error = openObject(() => ({ code: z.int(), message: string(), data: z.unknown().optional() }));

export const jsonrpcRequest = once(() => z.strictObject({ jsonrpc: version(), id: requestId(), ...request().shape }));

export const jsonrpcNotification = once(() => z.strictObject({ jsonrpc: version(), ...notification().shape }));

// `resultType` is not parsed here, so that the code awaiting the result sees a malformed one and can reject it.
export const jsonrpcResultResponse = once(() =>
  z.strictObject({ jsonrpc: version(), id: requestId(), result: z.looseObject({ _meta: result().shape._meta }) }),
);

export const jsonrpcErrorResponse = once(() =>
  z.strictObject({ jsonrpc: version(), id: requestId().optional(), error: error() }),
);

/** The name of `jsonrpcErrorResponse` before 2025-11-25. */
export const jsonrpcError = jsonrpcErrorResponse;

export const jsonrpcResponse = once(() => z.union([jsonrpcResultResponse(), jsonrpcErrorResponse()]));

export const jsonrpcMessage = once(() =>
  z.union([jsonrpcRequest(), jsonrpcNotification(), jsonrpcResultResponse(), jsonrpcErrorResponse()]),
);

export const jsonrpcBatchRequest = once(() => z.array(z.union([jsonrpcRequest(), jsonrpcNotification()])));

export const jsonrpcBatchResponse = once(() => z.array(jsonrpcResponse()));
