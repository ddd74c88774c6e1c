import { missingCapability } from '../../protocol/capabilities.js';
import { MissingRequiredClientCapabilityError } from '../../protocol/errors.js';
import { keepDigits } from '../../protocol/messages/json.js';
import { translateQuestion } from '../../protocol/translate.js';
import type { ClientCapabilities, InputRequest } from '../../protocol/types.js';
import type { ServerOptions } from '../options.js';
import type { Invocation } from '../request/invocation.js';
import { checkHistory } from './sampling.js';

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
export function questionFor({ current: { client } }: Invocation, question: InputRequest): InputRequest {
  const requiredCapabilities = missingCapability(question, client.capabilities);
  if (requiredCapabilities) throw cannotAnswer(question, requiredCapabilities);
  if (question.method === 'sampling/createMessage') checkHistory(question.params.messages);
  return keepDigits(translateQuestion(question, client.revision), question);
}

/** A model may read the message, so it begins in plain words. */
function cannotAnswer({ method }: InputRequest, requiredCapabilities: ClientCapabilities): Error {
  const need = method === 'elicitation/create' ? 'to ask the user a question' : method;
  const cause = `The client lacks a required capability: ${JSON.stringify(requiredCapabilities)}`;
  const message = `This needs ${need}, which this client does not support, so calling again will not help. ${cause}`;
  return new MissingRequiredClientCapabilityError({ requiredCapabilities }, message);
}
