// Checks of Host and Origin against a list alone, for routes of the application's own. Unlike the guard that every
// handler has, they allow loopback names only if the list has them.

import { errorResponse } from '../../protocol/errors.js';
import { parseUrl } from '../../util/address.js';
import { invalidRequest, type Refusal } from '../runtime/refusal.js';
import { hostnameOf, markValidated, namesOrigin } from './guard.js';
import type { HttpRequest } from './request-response.js';
import { headersOf } from './status.js';
import { WebRequest } from './web.js';

export type HostHeaderValidationResult =
  | { ok: true; hostname: string }
  | {
      ok: false;
      errorCode: 'missing_host' | 'invalid_host_header' | 'invalid_host';
      message: string;
      hostHeader?: string;
      hostname?: string;
    };

export type OriginValidationResult =
  | { ok: true; origin?: string; hostname?: string }
  | {
      ok: false;
      errorCode: 'invalid_origin_header' | 'invalid_origin';
      message: string;
      originHeader?: string;
      hostname?: string;
    };

/** The loopback names, for `validateHostHeader`. */
export function localhostAllowedHostnames(): string[] {
  return ['localhost', '127.0.0.1', '[::1]'];
}

/** The loopback names, for `validateOriginHeader`. */
export function localhostAllowedOrigins(): string[] {
  return localhostAllowedHostnames();
}

/** Whether a `Host` header names one of these hosts, on any port. */
export function validateHostHeader(
  hostHeader: string | null | undefined,
  allowed: string[],
): HostHeaderValidationResult {
  if (!hostHeader) return { ok: false, errorCode: 'missing_host', message: 'The Host header is missing' };
  const hostname = hostnameOf(hostHeader);
  if (hostname && allowed.includes(hostname)) return { ok: true, hostname };
  const errorCode = hostname ? 'invalid_host' : 'invalid_host_header';
  return { ok: false, errorCode, message: `The host ${hostHeader} is not allowed`, hostHeader, hostname };
}

/** Whether an `Origin` header names one of these hosts. A request with none passes, since it is not a page's. */
export function validateOriginHeader(
  originHeader: string | null | undefined,
  allowed: string[],
): OriginValidationResult {
  if (!originHeader) return { ok: true };
  const url = parseUrl(originHeader);
  const hostname = url?.hostname;
  if (url && allowed.some((entry) => namesOrigin(entry, url))) return { ok: true, origin: originHeader, hostname };
  const errorCode = hostname ? 'invalid_origin' : 'invalid_origin_header';
  return { ok: false, errorCode, message: `The origin ${originHeader} is not allowed`, originHeader, hostname };
}

/** Returns a refusal, or else marks the header as validated on `raw`, the runtime's own request object. */
export type HeaderCheck = (request: Pick<HttpRequest, 'header'>, raw: object) => Refusal | undefined;

export function headerCheck(name: 'host' | 'origin', allowed: string[] = localhostAllowedHostnames()): HeaderCheck {
  const validate = name === 'host' ? validateHostHeader : validateOriginHeader;
  return (request, raw) => {
    const verdict = validate(request.header(name), allowed);
    if (!verdict.ok) return invalidRequest(403, verdict.message);
    return void markValidated(raw, { [name]: true });
  };
}

/** A 403 response, unless the request's `Host` is one of these. */
export function hostHeaderValidationResponse(request: Request, allowed: string[]): Response | undefined {
  return checkWebRequest(headerCheck('host', allowed), request);
}

/** A 403 response, unless the request has no `Origin` or one on these hosts. */
export function originValidationResponse(request: Request, allowed: string[]): Response | undefined {
  return checkWebRequest(headerCheck('origin', allowed), request);
}

export function checkWebRequest(check: HeaderCheck, request: Request): Response | undefined {
  const refusal = check(new WebRequest(request), request);
  if (!refusal) return undefined;
  const { status } = refusal;
  return new Response(JSON.stringify(errorResponse(undefined, refusal)), { status, headers: headersOf(refusal) });
}
