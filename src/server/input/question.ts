// Checks and translates a question (elicitation, sampling or roots) before it is sent, and normalises sampling answers.
import { INVALID_PARAMS, MissingRequiredClientCapabilityError, ProtocolError } from '../../protocol/errors.js';
import { keepDigits } from '../../protocol/messages/json.js';
import { missingCapability } from '../../protocol/questions.js';
import { translateQuestion } from '../../protocol/translate.js';
import type * as Spec from '../../protocol/types.js';
import type { ServerOptions } from '../options.js';
import type { Invocation } from '../request/invocation.js';

const ROUND_TIMEOUT_MS = 600_000;

/** The options of the server whose handler asks. */
export function askingOptions({ server, state }: Invocation): ServerOptions {
  return state.mountedOptions ?? server.options;
}

/** How long a person may take to answer. */
export function roundTimeout(invocation: Invocation): number {
  return askingOptions(invocation).inputRequired?.roundTimeoutMs ?? ROUND_TIMEOUT_MS;
}

/** A question in the caller's revision. Throws if the caller lacks the capability to answer it. */
export function questionFor({ current: { client } }: Invocation, question: Spec.InputRequest): Spec.InputRequest {
  const requiredCapabilities = missingCapability(question, client.capabilities);
  if (requiredCapabilities) throw cannotAnswer(question, requiredCapabilities);
  if (question.method === 'sampling/createMessage') checkHistory(question.params.messages);
  return keepDigits(translateQuestion(question, client.revision), question);
}

/** The error for a client that lacks the capability to answer. It starts in plain words, as a model may read it. */
function cannotAnswer({ method }: Spec.InputRequest, requiredCapabilities: Spec.ClientCapabilities): Error {
  const need = method === 'elicitation/create' ? 'to ask the user a question' : method;
  const cause = `The client lacks a required capability: ${JSON.stringify(requiredCapabilities)}`;
  const message = `This needs ${need}, which this client does not support, so calling again will not help. ${cause}`;
  return new MissingRequiredClientCapabilityError({ requiredCapabilities }, message);
}

/** Throws unless each message with tool uses is followed by a user message that holds their results and nothing else. */
function checkHistory(messages: Spec.SamplingMessage[]): void {
  let awaited: string[] = [];
  const refuse = (index: number, why: string): ProtocolError =>
    new ProtocolError(INVALID_PARAMS, `Invalid sampling request: messages.${index} ${why}`);
  for (const [index, { role, content }] of messages.entries()) {
    const blocks = [content].flat();
    const results = blocks.flatMap((block) => (block.type === 'tool_result' ? block.toolUseId : []));
    if (results.length > 0 && (role !== 'user' || results.length < blocks.length)) {
      throw refuse(index, 'has a tool_result, so it must be a user message with no other content');
    }
    const [asked, answered] = [new Set(awaited), new Set(results)];
    const unasked = results.find((id) => !asked.has(id));
    if (unasked !== undefined)
      throw refuse(index, `has a tool_result for ${unasked}, but the message before it has no such tool_use`);
    const missing = awaited.find((id) => !answered.has(id));
    if (missing !== undefined) throw refuse(index, `lacks the tool_result for ${missing}`);
    awaited = blocks.flatMap((block) => (block.type === 'tool_use' ? block.id : []));
  }
  if (awaited.length > 0)
    throw refuse(messages.length - 1, 'has a tool_use, but no message with its tool_result follows');
}

/** Reduces a sampling answer to one content block, as a request without tools requires. Several texts are joined. */
export function withOneBlock(answer: Spec.Result): Spec.Result {
  const blocks = [(answer as Spec.CreateMessageResultWithTools).content].flat();
  const [first] = blocks;
  if (first && blocks.length === 1 && !first.type.startsWith('tool_')) return { ...answer, content: first };
  if (blocks.every((block) => block.type === 'text')) {
    return { ...answer, content: { type: 'text', text: blocks.map(({ text }) => text).join('\n') } };
  }
  throw new ProtocolError(
    INVALID_PARAMS,
    'Invalid sampling result: without tools, content is one text, image or audio block',
  );
}
