import type { Request, RequestHandler } from 'express';
import type { AuthInfo } from '../protocol/auth-info.js';
import {
  type AuthMetadataOptions,
  requireBearerAuth as bearerCheck,
  buildOAuthProtectedResourceMetadata,
  oauthMetadataResponse,
  type RequestHead,
  type VerifyBearerTokenOptions,
} from '../server/auth/helpers.js';
import { writeWebResponse } from './node/handler.js';

export { getOAuthProtectedResourceMetadataUrl } from '../server/auth/metadata.js';
export type { OAuthTokenVerifier } from '../server/auth/options.js';
export type { AuthMetadataOptions };

export type BearerAuthMiddlewareOptions = VerifyBearerTokenOptions;

declare module 'express-serve-static-core' {
  interface Request {
    /** Set by `requireBearerAuth`. */
    auth?: AuthInfo;
  }
}

function headOf({ url, method, headers }: Request): RequestHead {
  return { url, method, headers: { get: (name) => headers[name]?.toString() } };
}

/** Middleware that refuses a request without a good token, and otherwise sets `req.auth`. */
export function requireBearerAuth(options: BearerAuthMiddlewareOptions): RequestHandler {
  const check = bearerCheck(options);
  return async (req, res, next) => {
    const outcome = await check(headOf(req));
    if (outcome instanceof Response) return writeWebResponse(outcome, res).catch(next);
    req.auth = outcome;
    next();
  };
}

/** Middleware, for the application's root, that serves the server's and the issuer's metadata. */
export function mcpAuthMetadataRouter(options: AuthMetadataOptions): RequestHandler {
  // A bad issuer shows at start-up, not at the first login.
  buildOAuthProtectedResourceMetadata(options);
  return (req, res, next) => {
    const response = oauthMetadataResponse(headOf(req), options);
    if (response) writeWebResponse(response, res).catch(next);
    else next();
  };
}
