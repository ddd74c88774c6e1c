// Schemas for complete JSON-RPC responses: one for each method's result, and one for each defined error.
import * as z from 'zod';
import { clientCapabilities } from './capabilities.js';
import { completeResult } from './completion.js';
import { elicitRequestURLParams } from './elicitation.js';
import { inputRequiredResult } from './input.js';
import { error, jsonrpcErrorResponse, jsonrpcResultResponse } from './jsonrpc.js';
import { discoverResult } from './lifecycle.js';
import { once } from './once.js';
import { extend, open, string, strings } from './parts.js';
import { getPromptResult, listPromptsResult } from './prompts.js';
import { listResourcesResult, listResourceTemplatesResult, readResourceResult } from './resources.js';
import { subscriptionsListenResult } from './subscriptions.js';
import { callToolResult, listToolsResult } from './tools.js';

type Envelope<Schema extends () => z.ZodObject, Body extends z.ZodRawShape> = z.ZodObject<
  Omit<ReturnType<Schema>['shape'], keyof Body> & Body,
  z.core.$strict
>;

function success<Result extends z.ZodType>(result: Result): Envelope<typeof jsonrpcResultResponse, { result: Result }> {
  return z.strictObject({ ...jsonrpcResultResponse().shape, result });
}

function failure<Shape extends z.ZodRawShape>(
  shape: Shape,
): Envelope<typeof jsonrpcErrorResponse, { error: z.ZodObject<Shape> }> {
  return z.strictObject({ ...jsonrpcErrorResponse().shape, error: open(shape) });
}

export const discoverResultResponse = once(() => success(discoverResult()));
export const completeResultResponse = once(() => success(completeResult()));
export const listToolsResultResponse = once(() => success(listToolsResult()));
export const listPromptsResultResponse = once(() => success(listPromptsResult()));
export const listResourcesResultResponse = once(() => success(listResourcesResult()));
export const listResourceTemplatesResultResponse = once(() => success(listResourceTemplatesResult()));
export const subscriptionsListenResultResponse = once(() => success(subscriptionsListenResult()));
export const callToolResultResponse = once(() => success(z.union([inputRequiredResult(), callToolResult()])));
export const getPromptResultResponse = once(() => success(z.union([inputRequiredResult(), getPromptResult()])));
export const readResourceResultResponse = once(() => success(z.union([inputRequiredResult(), readResourceResult()])));

export const parseError = extend(error, () => ({ code: z.literal(-32700) }));
export const invalidRequestError = extend(error, () => ({ code: z.literal(-32600) }));
export const methodNotFoundError = extend(error, () => ({ code: z.literal(-32601) }));
export const invalidParamsError = extend(error, () => ({ code: z.literal(-32602) }));
export const internalError = extend(error, () => ({ code: z.literal(-32603) }));

// Unlike the five above, the specification defines these as whole responses.
export const headerMismatchError = once(() => failure({ ...error().shape, code: z.literal(-32020) }));

export const missingRequiredClientCapabilityError = once(() =>
  failure({ code: z.literal(-32021), message: string(), data: open({ requiredCapabilities: clientCapabilities() }) }),
);

export const unsupportedProtocolVersionError = once(() =>
  failure({ code: z.literal(-32022), message: string(), data: open({ supported: strings(), requested: string() }) }),
);

export const urlElicitationRequiredError = once(() =>
  failure({
    code: z.literal(-32042),
    message: string(),
    data: open({ elicitations: z.array(elicitRequestURLParams()) }),
  }),
);
