// A frame is what a transport has read, before it is known to be a JSON-RPC message. This parses a frame within the
// limits on size, and tells whether it is a message or why not.

import * as build from '../../core/builders.js';
import { hasProperties, isRecord } from '../../util/record.js';
import { cpuMs } from '../cost/allowance.js';
import { INVALID_REQUEST, PARSE_ERROR, ProtocolError } from '../errors.js';
import { heapShare, LIMITS, type Limits, valuesLeft } from '../limits.js';
import type { JSONRPCMessage, RequestId } from '../types.js';
import { describeIssues } from './issues.js';
import { keepDigits } from './json.js';
import { repairWire } from './repair.js';
import { HUGE_FROM_VALUES, isWire, markHuge, parseWire, type WireSchema } from './wire.js';

/** A frame that was refused. It has the frame's id, if that could be read, so that only that call fails. */
export class FrameError extends ProtocolError {
  readonly id: RequestId | undefined;
  readonly isResponse: boolean;

  constructor(code: number, message: string, id?: RequestId, isResponse = false) {
    super(code, message);
    this.id = id;
    this.isResponse = isResponse;
  }
}

type Counts = Pick<Limits, 'structure' | 'keys'>;
export type SizeLimits = Pick<Limits, 'nesting' | 'values'> & Partial<Counts>;

/** Shorter text cannot parse into enough objects to endanger the heap. */
const SCAN_FROM_LENGTH = 256 * 1024;

/** The limits that a frame's text was found to be within, so that its value need not be measured again. */
const scannedWith = /* @__PURE__ */ new WeakMap<object, SizeLimits>();

/** Parses the text of one frame. It returns a `FrameError` in place of throwing. */
export function parseFrame(text: string, limits: SizeLimits): unknown {
  const isLong = text.length > SCAN_FROM_LENGTH;
  const startedAt = isLong ? cpuMs() : 0;
  const mostValues = isLong ? scanText(text, limits) : 0;
  if (typeof mostValues === 'string') return refuseUnparsed(mostValues, text, text);
  try {
    const frame: unknown = JSON.parse(text);
    if (mostValues > HUGE_FROM_VALUES) markHuge(frame, cpuMs() - startedAt);
    if (mostValues > 0 && mostValues <= limits.values) scannedWith.set(frame as object, limits);
    return frame;
  } catch (error) {
    return new FrameError(PARSE_ERROR, `Parse error: ${(error as Error).message}`);
  }
}

/** Picks the schema for a frame's kind of message. That is faster than trying all four, and gives clearer errors. */
function envelopeOf(frame: unknown): WireSchema<JSONRPCMessage> {
  if (typeof frame !== 'object' || frame === null) return build.jsonrpcRequest;
  if ('method' in frame) return 'id' in frame ? build.jsonrpcRequest : build.jsonrpcNotification;
  return 'result' in frame || 'error' in frame ? build.jsonrpcResponse : build.jsonrpcRequest;
}

export function isMessage(frame: unknown): frame is JSONRPCMessage {
  return isWire(envelopeOf(frame), frame);
}

/** Returns the frame as a message, repaired if needed, or undefined if it is invalid. */
export function toMessage(frame: unknown): JSONRPCMessage | undefined {
  if (isMessage(frame)) return frame;
  const repaired = repairEnvelope(frame);
  return isMessage(repaired) ? repaired : undefined;
}

/**
 * Removes null, empty and unknown envelope members: some peers use one struct for all messages, or add their own.
 * A response may lack `jsonrpc` only if it has no unknown member, since a line of a JSON log may have an id and a result.
 */
function repairEnvelope(frame: unknown): unknown {
  if (!isRecord(frame) || frame instanceof FrameError) return frame;
  const { id, method, result, error } = frame;
  const message = { ...frame };
  for (const key in message) {
    // Misplaced `arguments` stay, and are refused, since the call would otherwise run without them.
    const isKnown = /^(?:jsonrpc|id|method|params|result|error|arguments)$/.test(key);
    if (!isKnown && !frame.jsonrpc) return frame;
    if (!isKnown || (message[key] === null && key !== 'id')) delete message[key];
  }
  if (!method) message.jsonrpc ??= '2.0';
  if (result === null && !error && !method) message.result = {};
  // Go and PHP write an error that is not set as an empty one.
  if (result && hasProperties(error) && !Object.values(error).some(Boolean)) delete message.error;
  if (id === null && typeof method === 'string' && method.startsWith('notifications/')) delete message.id;
  return repairWire(
    'result' in message ? build.jsonrpcResultResponse : envelopeOf(message),
    keepDigits(message, frame),
  );
}

/** Says what is wrong with a frame that `isMessage` refused. */
export function explainFrame(frame: unknown): FrameError {
  if (frame instanceof FrameError) return frame;
  const envelope = envelopeOf(frame);
  const verdict = parseWire(envelope, frame);
  const cause = verdict.success ? '' : `: ${describeIssues(verdict.error.issues)}`;
  const id = (frame as { id?: unknown } | null | undefined)?.id;
  const readableId = isWire(build.requestId, id) ? id : undefined;
  const isResponse = envelope === build.jsonrpcResponse;
  return new FrameError(INVALID_REQUEST, `Invalid JSON-RPC message${cause}`, readableId, isResponse);
}

/** Parses one line as a JSON-RPC message, and throws if it is not one. */
export function deserializeMessage(line: string): JSONRPCMessage {
  return build.jsonrpcMessage().parse(JSON.parse(line));
}

const tooDeep = ({ nesting }: SizeLimits): string => `The message is nested more than ${nesting} levels deep`;
const tooMany = ({ values }: SizeLimits): string => `The message holds more than ${values} values`;

function structuralExcess(counts: Counts, { keys = Infinity, structure = Infinity }: SizeLimits): string | undefined {
  if (counts.keys > keys) return `An object in the message has more than ${keys} keys (limits.keys)`;
  if (counts.structure <= structure) return undefined;
  return `The message holds more than ${structure} objects, arrays and keys (limits.structure)`;
}

function countStructure(container: object, counts: Counts): Counts {
  // On an object with many keys, `Object.values` takes twice as long as this.
  const members: unknown[] = Array.isArray(container)
    ? container
    : Object.keys(container).map((key) => container[key as never]);
  const keys = members === container ? 0 : members.length;
  counts.structure += 1 + keys;
  counts.keys = Math.max(counts.keys, keys);
  for (const member of members) if (typeof member === 'object' && member !== null) countStructure(member, counts);
  return counts;
}

/** Names the limit that a message to a server exceeds, if any. */
export function exceededLimit(message: object, limits: SizeLimits): string | undefined {
  if (scannedWith.get(message) === limits) return undefined;
  const values = limits.values - valuesLeft(message, limits.values, limits.nesting);
  if (values > HUGE_FROM_VALUES) markHuge(message);
  if (!(values <= limits.values)) return Number.isNaN(values) ? tooDeep(limits) : tooMany(limits);
  // Each value adds at most a key and a container, so a small message needs no second count.
  if (!(values > (limits.keys ?? Infinity) || 2 * values >= (limits.structure ?? Infinity))) return undefined;
  return structuralExcess(countStructure(message, { structure: 0, keys: 0 }), limits);
}

/** Whether parsing could exhaust the heap. Text beyond Latin-1 takes two bytes a character, and parsing copies it. */
function isTooWideForHeap(text: string): boolean {
  return text.length > LIMITS.requestBodyBytes && text.length * 4 > heapShare() * 2 && /[\u0100-\uffff]/.test(text);
}

/** Checks the limits before parsing (16 MiB of `{},` takes 300 MB). Returns an error, or a bound on the values. */
function scanText(text: string, limits: SizeLimits): string | number {
  if (isTooWideForHeap(text)) return 'The message is too large for the memory of this process (--max-old-space-size)';
  const counts = { structure: 0, keys: 0 };
  const outerKeys: number[] = [];
  let keys = 0;
  let commas = 0;
  let containers = 0;
  for (let index = 0; index < text.length; index++) {
    const char = text[index];
    if (char === '"') index = endOfString(text, index);
    else if (char === ']' || char === '}') keys = outerKeys.pop() ?? 0;
    else if (char === ',' && ++commas > limits.values) return tooMany(limits);
    else if (char === ':') {
      counts.structure++;
      counts.keys = Math.max(counts.keys, ++keys);
    } else if (char === '[' || char === '{') {
      if (outerKeys.push(keys) > limits.nesting) return tooDeep(limits);
      if (containers++ > limits.values) return tooMany(limits);
      counts.structure++;
      keys = 0;
    }
  }
  return structuralExcess(counts, limits) ?? commas + containers;
}

/** The index of the quote that ends the string at `start`. */
export function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

/** How much of each end of a refused frame is searched for its id. */
export const FRAME_EDGE = 512;

const PLAIN_MEMBER = String.raw`\s*"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"\s*`;
const ID_MEMBER = String.raw`\s*"id"\s*:\s*(-?(?:0|[1-9]\d{0,14})|"[^"\\\p{Cc}]*")\s*`;
const ID_AT_START = String.raw`^\s*\{(?:${PLAIN_MEMBER},)*${ID_MEMBER},`;
const ID_AT_END = String.raw`,${ID_MEMBER}(?:,${PLAIN_MEMBER})*\}\s*$`;
const RESPONSE_START = String.raw`^\s*\{(?:(?:${PLAIN_MEMBER}|${ID_MEMBER}),)*\s*"(?:result|error)"`;

/** Builds the error for a frame too large to parse. It looks for the id at both ends, where serializers put it. */
export function refuseUnparsed(reason: string, start: string, end: string): FrameError {
  const head = start.slice(0, FRAME_EDGE);
  const id = (RegExp(ID_AT_START, 'u').exec(head) ?? RegExp(ID_AT_END, 'u').exec(end.slice(-FRAME_EDGE)))?.[1];
  return new FrameError(INVALID_REQUEST, reason, id && JSON.parse(id), RegExp(RESPONSE_START, 'u').test(head));
}
