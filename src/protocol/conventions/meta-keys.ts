// Small additions to the protocol that mcpwire's servers and clients share. Other peers ignore these `_meta` keys.

import { isRecord } from '../../util/record.js';
import { UrlElicitationRequiredError } from '../errors.js';
import type { Result } from '../types.js';

/** On the first page of a list: a sentence for each item that the server left out because it cannot describe it. */
export const OMITTED_META_KEY = 'mcpwire/omitted';

export function omittedFrom(list: Pick<Result, '_meta'> | undefined): string[] {
  const omitted = list?._meta?.[OMITTED_META_KEY];
  return Array.isArray(omitted) ? omitted.map(String) : [];
}

/** In a task's `_meta`: its latest progress reports, oldest first. The tasks extension has no numeric progress. */
export const TASK_PROGRESS_META_KEY = 'mcpwire/progress';

/**
 * Marks the questions that stand for a `UrlElicitationRequiredError`, which the modern revision lacks, so that a client can
 * throw it. It is in the `_meta` of an `input_required` result, or in an error's `data` for a client that takes no URLs.
 */
const URL_REQUIRED_KEY = 'mcpwire/urlElicitationRequired';

export function describeUrlRequired({ message, elicitations }: UrlElicitationRequiredError): Record<string, unknown> {
  return { [URL_REQUIRED_KEY]: { message, elicitations } };
}

export function urlRequiredIn(holder: unknown): UrlElicitationRequiredError | undefined {
  const { message, elicitations } = Object(isRecord(holder) && holder[URL_REQUIRED_KEY]);
  const isValid = typeof message === 'string' && Array.isArray(elicitations);
  return isValid ? new UrlElicitationRequiredError(elicitations, message) : undefined;
}
