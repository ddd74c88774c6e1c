import type { RequestHandler } from 'express';
import type { AuthInfo } from '../protocol/auth-info.js';
import {
  type AuthMetadataOptions,
  bearerCheck,
  buildOAuthProtectedResourceMetadata,
  metadataResponse,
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

/** Middleware that refuses a request without a good token, and otherwise sets `req.auth`. */
export function requireBearerAuth(options: BearerAuthMiddlewareOptions): RequestHandler {
  const check = bearerCheck(options);
  return async (req, res, next) => {
    const outcome = await check(req.headers.authorization);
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
    const response = metadataResponse(req.url, req.method, req.headers['access-control-request-headers'], options);
    if (response) writeWebResponse(response, res).catch(next);
    else next();
  };
}
