const MAX_COOKIES = 20;
const LONGEST_COOKIE = 4096;
/** Splits `Set-Cookie` headers that were joined by commas. The comma in a date is not followed by `name=`. */
const BETWEEN_COOKIES = /,(?=\s*[^\s;,=]+=)/;

/** Stores one server's cookies for one transport. Load balancers use them to keep a session on one instance. */
export class CookieJar {
  readonly #cookies = new Map<string, { pair: string; expiresAt: number }>();
  #origin: string | undefined;

  /** Takes the `Set-Cookie` headers of a response from `url`. */
  store({ origin }: URL, header: string): void {
    if (origin !== this.#origin) this.#cookies.clear();
    this.#origin = origin;
    for (const cookie of header.split(BETWEEN_COOKIES)) {
      const [, name, value] = /^\s*([^\s;=]+)\s*=([^;]*)/.exec(cookie) ?? [];
      const pair = `${name}=${value?.trim()}`;
      if (!name || pair.length > LONGEST_COOKIE || /[^ -~]/.test(pair)) continue;
      this.#cookies.delete(name);
      const expiresAt = expiryOf(cookie);
      if (expiresAt > Date.now()) this.#cookies.set(name, { pair, expiresAt });
      const [oldest = ''] = this.#cookies.keys();
      if (this.#cookies.size > MAX_COOKIES) this.#cookies.delete(oldest);
    }
  }

  /** Adds the cookies to the headers of a request to `url`. One that the application sends itself keeps its value. */
  addTo(headers: Record<string, string>, url: URL): void {
    if (this.#cookies.size === 0 || url.origin !== this.#origin) return;
    const pairs = headers.cookie ? headers.cookie.split(/;\s*/) : [];
    for (const [name, { pair, expiresAt }] of this.#cookies) {
      if (expiresAt > Date.now() && !pairs.some((own) => own.startsWith(`${name}=`))) pairs.push(pair);
    }
    if (pairs.length > 0) headers.cookie = pairs.join('; ');
  }
}

function expiryOf(cookie: string): number {
  const maxAge = /;\s*max-age=(-?\d+)/i.exec(cookie)?.[1];
  if (maxAge) return Date.now() + Number(maxAge) * 1000;
  const expires = Date.parse(/;\s*expires=([^;]+)/i.exec(cookie)?.[1] ?? '');
  return Number.isNaN(expires) ? Number.POSITIVE_INFINITY : expires;
}
