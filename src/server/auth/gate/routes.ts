import type { HttpRequest, HttpResponse } from '../../http/request-response.js';
import type { AuthRoutes } from './authenticator.js';

const MAX_BODY_BYTES = 64 * 1024;

/** Answers a request from an authenticator's own routes. */
export async function serveRoute(routes: AuthRoutes, request: HttpRequest, response: HttpResponse): Promise<void> {
  const { method } = request;
  const body = method === 'GET' || method === 'HEAD' ? null : await readBody(request);
  if (body === undefined) return response.send(413, {});
  const { url, headers } = request.webRequest();
  const answer = await routes.fetch(new Request(url, { method, headers, body }));
  const { 'set-cookie': _, ...others } = Object.fromEntries(answer.headers);
  response.send(answer.status, others, (await answer.text()) || undefined, answer.headers.getSetCookie());
}

/** Reads the body as text, serialising it again if a framework has parsed it. Undefined if it is too large. */
async function readBody(request: HttpRequest): Promise<string | undefined> {
  const { parsedBody } = request;
  if (parsedBody === undefined) return request.readText(MAX_BODY_BYTES).catch(() => undefined);
  const isForm = request.header('content-type')?.startsWith('application/x-www-form-urlencoded');
  const text = isForm ? String(new URLSearchParams(parsedBody as Record<string, string>)) : JSON.stringify(parsedBody);
  return text.length > MAX_BODY_BYTES ? undefined : text;
}
