import type { Lifetime } from '../lifetime.js';

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE';
  url: URL;
  /** Under lower-case names. */
  headers: Record<string, string>;
  body?: string;
  /** Sending it twice does no harm. */
  repeatable?: boolean;
}

export interface HttpResponse {
  readonly status: number;
  readonly statusText: string;
  header(name: string): string | null | undefined;
  /** Feeds the body to `take` as it arrives. If `take` throws, the rest is dropped and the promise rejects. */
  read(take: (text: string) => void): Promise<void>;
  discard(): void;
}

/** Makes one HTTP exchange, and follows no redirect. Ending `lifetime` breaks it off at any point. */
export interface Sender {
  send(request: HttpRequest, lifetime: Lifetime): Promise<HttpResponse>;
}
