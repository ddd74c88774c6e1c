// Builds `input_required` results, and reads the answers that the client's retry brings.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { createMessageResultWithTools, elicitResult, listRootsResult } from '../../core/builders.js';
import { validOrRepaired, withoutNullFields } from '../../protocol/messages/repair.js';
import type * as Spec from '../../protocol/types.js';
import { hasDateText } from '../../schema/dates.js';
import { type InferOutput, prepareSchema, toElicitationSchema, type UserSchema } from '../../schema/index.js';
import { isPromise, type MaybePromise } from '../../util/maybe-promise.js';

export interface InputRequiredSpec {
  inputRequests?: Spec.InputRequests;
  requestState?: string;
}

export type ElicitInputParams = Omit<Spec.ElicitRequestFormParams, 'requestedSchema'> & {
  requestedSchema: Spec.ElicitRequestFormParams['requestedSchema'] | StandardSchemaV1;
};

const made = /* @__PURE__ */ new WeakSet<object>();

/**
 * A result that asks the client for input. The handler keeps nothing in memory, and runs again with the answers.
 *
 * @example
 * const inputRequests = { who: inputRequired.elicit({ message: 'Who?', requestedSchema: form }) };
 * if (!acceptedContent(ctx.mcpReq.inputResponses, 'who', form)) return inputRequired({ inputRequests });
 */
export function inputRequired({ inputRequests, requestState }: InputRequiredSpec): Spec.InputRequiredResult {
  if (Object.keys(inputRequests ?? {}).length === 0 && requestState === undefined) {
    throw new TypeError('inputRequired() needs inputRequests, a requestState, or both');
  }
  const result: Spec.InputRequiredResult = {
    resultType: 'input_required',
    ...(inputRequests && { inputRequests }),
    ...(requestState !== undefined && { requestState }),
  };
  made.add(result);
  return result;
}

/** Whether `inputRequired` made a value, as against data that has the same fields. */
export function isInputRequired(value: unknown): value is Spec.InputRequiredResult {
  return made.has(value as object);
}

inputRequired.elicit = ({ requestedSchema: schema, ...params }: ElicitInputParams): Spec.InputRequest => {
  const requestedSchema =
    '~standard' in schema ? now(toElicitationSchema(prepareSchema(schema as StandardSchemaV1))) : schema;
  return { method: 'elicitation/create', params: { ...params, mode: 'form', requestedSchema } };
};

inputRequired.elicitUrl = (params: { message: string; url: string }): Spec.InputRequest => ({
  method: 'elicitation/create',
  params: { ...params, mode: 'url' },
});

inputRequired.createMessage = (params: Spec.CreateMessageRequestParams): Spec.InputRequest => ({
  method: 'sampling/createMessage',
  params,
});

inputRequired.listRoots = (): Spec.InputRequest => ({ method: 'roots/list', params: {} });

function now<T>(value: MaybePromise<T>): T {
  if (!isPromise(value)) return value;
  value.catch(() => undefined);
  throw new TypeError('This schema is asynchronous, or needs a library loaded first: use ctx.ask() with it');
}

export type InputResponseView =
  | { kind: 'missing' }
  | { kind: 'elicit'; action: Spec.ElicitResult['action']; content?: Record<string, unknown> }
  | { kind: 'sampling'; result: Spec.CreateMessageResult | Spec.CreateMessageResultWithTools }
  | { kind: 'roots'; roots: Spec.Root[] };

/** One answer, by its kind. A malformed one counts as missing. */
export function inputResponse(responses: Record<string, unknown> | undefined, key: string): InputResponseView {
  const answer = withoutNullFields(responses?.[key], 'content');
  const form = validOrRepaired(elicitResult, answer);
  if (form) return { kind: 'elicit', action: form.action, ...(form.content && { content: form.content }) };
  const result = validOrRepaired(createMessageResultWithTools, answer);
  if (result) return { kind: 'sampling', result };
  const roots = validOrRepaired(listRootsResult, answer)?.roots;
  return roots ? { kind: 'roots', roots } : { kind: 'missing' };
}

/**
 * The content of an accepted form. Undefined if it is missing, was declined, or does not fit the schema.
 *
 * @example
 * const who = acceptedContent(ctx.mcpReq.inputResponses, 'who', z.object({ name: z.string() }));
 */
export function acceptedContent<T extends Record<string, unknown> = Record<string, unknown>>(
  responses: Record<string, unknown> | undefined,
  key: string,
): T | undefined;
export function acceptedContent<Schema extends UserSchema>(
  responses: Record<string, unknown> | undefined,
  key: string,
  schema: Schema,
): InferOutput<Schema> | undefined;
export function acceptedContent(
  responses: Record<string, unknown> | undefined,
  key: string,
  schema?: UserSchema,
): unknown {
  const answer = inputResponse(responses, key);
  if (answer.kind !== 'elicit' || answer.action !== 'accept') return undefined;
  if (!schema) return answer.content;
  const { content } = (responses as Record<string, Spec.ElicitResult>)[key] as Spec.ElicitResult;
  const prepared = prepareSchema(schema);
  const given = prepared.repair(content ?? {}, true);
  // A schema that converts asynchronously cannot say in time which fields are nullable.
  const fields = isPromise(given) ? (answer.content ?? {}) : given;
  const asSent = now(prepared.validate(fields));
  const verdict = asSent.issues && hasDateText(fields) ? prepared.validateJson(fields) : asSent;
  return isPromise(verdict) || verdict.issues ? undefined : verdict.value;
}
