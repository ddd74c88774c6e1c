import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { HandlerResultTypeMap, RequestMethod, RequestTypeMap, ResultTypeMap } from '../messages/methods.js';
import type { InputRequiredResult, JSONRPCRequest, RequestId, Result } from '../types.js';

export interface RequestHandlerSchemas<
  Params extends StandardSchemaV1 = StandardSchemaV1,
  Outcome extends StandardSchemaV1 | undefined = StandardSchemaV1 | undefined,
> {
  params: Params;
  result?: Outcome;
}

type RequestOf<M> = M extends RequestMethod ? RequestTypeMap[M] & { jsonrpc: '2.0'; id: RequestId } : JSONRPCRequest;
type ResultOf<M> = M extends RequestMethod ? HandlerResultTypeMap[M] : Result;
/** The type of `next()`. An `input_required` result has the method's own fields as undefined, so `?.` can read them. */
type NextResultOf<M> = M extends 'tools/call' | 'prompts/get' | 'resources/read'
  ? ResultTypeMap[M] | (InputRequiredResult & { [Field in OwnFields[M]]?: undefined })
  : ResultOf<M>;

interface OwnFields {
  'tools/call': 'content' | 'structuredContent' | 'isError';
  'prompts/get': 'messages' | 'description';
  'resources/read': 'contents';
}

/** Wraps a handler. `next()` runs the rest of the chain, optionally with another request or context. */
export type RequestMiddleware<Context, M = string, NextContext = Context> = (
  request: RequestOf<M>,
  ctx: Context,
  next: (request?: RequestOf<M>, ctx?: NextContext) => Promise<NextResultOf<M>>,
) => MaybePromise<ResultOf<M>>;

type ProtocolArea = `${'tool' | 'resource' | 'prompt' | 'completion' | 'subscription' | 'root'}${'' | 's'}` | 'logging';

/** A protocol method, `'*'`, or a custom `vendor/name`. A likely misspelling of a protocol method is a type error. */
export type MiddlewareMethod<M extends string> = string extends M
  ? M
  : M extends RequestMethod | '*' | 'resources/directory/read'
    ? M
    : M extends `${infer Area}/${string}`
      ? Area extends ProtocolArea
        ? RequestMethod
        : M
      : RequestMethod;
