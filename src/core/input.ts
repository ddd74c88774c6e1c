// Schemas for `input_required` results, with which a modern server asks questions, and for their answers.
import * as z from 'zod';
import { result } from './base.js';
import { elicitRequest, elicitResult } from './elicitation.js';
import { once } from './once.js';
import { extend, optional, string } from './parts.js';
import { listRootsRequest, listRootsResult } from './roots.js';
import { createMessageRequest, createMessageResult } from './sampling.js';

export const inputRequest = once(() =>
  z.discriminatedUnion('method', [elicitRequest(), createMessageRequest(), listRootsRequest()]),
);

export const inputRequests = once(() => z.record(string(), inputRequest()));

export const inputResponse = once(() => z.union([elicitResult(), createMessageResult(), listRootsResult()]));

export const inputResponses = once(() => z.record(string(), inputResponse()));

export const inputRequiredResult = extend(result, () => ({
  resultType: z.literal('input_required'),
  inputRequests: inputRequests().optional(),
  requestState: optional.string(),
}));
