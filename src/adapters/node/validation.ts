import type { IncomingMessage, ServerResponse } from 'node:http';
import { refuse } from '../../server/http/status.js';
import { type HeaderCheck, headerCheck } from '../../server/http/validation.js';
import { NodeRequest, NodeResponse } from './request-response.js';

/** Returns true if the request may proceed. Otherwise it has sent an error response. */
export type NodeValidation = (req: IncomingMessage, res: ServerResponse) => boolean;

export function toValidation(check: HeaderCheck): NodeValidation {
  return (req, res) => {
    const refusal = check(new NodeRequest(req), req);
    if (refusal) refuse(new NodeResponse(res), refusal);
    return !refusal;
  };
}

/** Refuses a request whose `Host` is not one of these. */
export function hostHeaderValidation(allowedHostnames: string[]): NodeValidation {
  return toValidation(headerCheck('host', allowedHostnames));
}

/** Refuses a request whose `Origin` is not on one of these hosts. */
export function originValidation(allowedHostnames: string[]): NodeValidation {
  return toValidation(headerCheck('origin', allowedHostnames));
}

/** Refuses any `Host` but a loopback one. */
export function localhostHostValidation(): NodeValidation {
  return toValidation(headerCheck('host'));
}

/** Refuses any `Origin` but a loopback one. */
export function localhostOriginValidation(): NodeValidation {
  return toValidation(headerCheck('origin'));
}
