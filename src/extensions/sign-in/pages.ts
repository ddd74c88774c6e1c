// The pages that users see. They have no scripts, and load nothing.
import { createHash } from 'node:crypto';
import { isLoopbackHost } from '../../util/address.js';
import type { SignInProvider } from './providers/provider.js';

const MAX_NAME_LENGTH = 60;
const MAX_HEADING_NAME_LENGTH = 24;
/** A longer redirect URI is folded away, below its host. */
const MAX_URI_LENGTH = 100;
const MAX_DETAIL_LENGTH = 300;

const STYLE = `
:root { color-scheme: light dark; --text: #1b1f24; --dim: #555e68; --page: #fff; --box: #f3f5f7; --accent: #0b57d0 }
@media (prefers-color-scheme: dark) { :root { --text: #e8eaed; --dim: #a8b0b9; --page: #15181c; --box: #23272d; --accent: #a8c7fa } }
body { margin: 0; background: var(--page); color: var(--text); font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
main { max-width: 28rem; margin: 6vh auto 2rem; padding: 0 1.25rem }
h1 { font-size: 1.4rem; line-height: 1.3 }
dl, .detail { padding: 1rem; border-radius: .5rem; background: var(--box) }
dt, small, summary { color: var(--dim); font-size: .875rem }
dd { margin: 0 0 .75rem }
dd:last-child { margin: 0 }
small { display: block }
summary { cursor: pointer }
a { color: var(--accent) }
form { display: flex; gap: .75rem; margin-top: 1.5rem }
button { flex: 1; padding: .75rem; border: 1px solid var(--dim); border-radius: .5rem; background: none; color: inherit; font: inherit; cursor: pointer }
button[value=allow] { border-color: var(--accent); background: var(--accent); color: var(--page); font-weight: 600 }
:focus-visible { outline: 3px solid var(--accent); outline-offset: 2px }
`;

/** Markup. Any other value that goes into `html` is escaped. */
class Html {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

function html(parts: TemplateStringsArray, ...values: (Html | string | false | undefined)[]): Html {
  const write = (value: (typeof values)[number]): string =>
    value instanceof Html ? value.text : (value || '').replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
  return new Html(String.raw({ raw: parts }, ...values.map(write)));
}

function page(title: string, content: Html): string {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${new Html(STYLE)}</style>
<main>${content}</main>
</html>`.text;
}

function shorten(text: string, length: number): string {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length).join('')}…` : text;
}

interface Consent {
  server: string;
  clientId: string;
  clientName: string | undefined;
  redirectUri: string;
  scopes: string[];
  provider: SignInProvider;
  csrf: string;
  /** The encrypted sign-in, which the form sends back. */
  pending: string;
}

export function consentPage({
  server,
  clientId,
  clientName = '',
  redirectUri,
  scopes,
  provider,
  csrf,
  pending,
}: Consent): string {
  // Control and direction characters could hide or reorder the text around the name, and a stack of accents cover it.
  const name =
    clientName
      .replace(/[\p{Cc}\p{Cf}]/gu, '')
      .replace(/(\p{M}{3})\p{M}+/gu, '$1')
      .trim() || 'An app with no name';
  const { protocol, host, hostname, href } = new URL(redirectUri);
  const isLocal = !/^https?:$/.test(protocol) || isLoopbackHost(hostname);
  const address = html`<small>${href}</small>`;
  const publisher = URL.canParse(clientId) && new URL(clientId).host;
  const row = (term: string, list: readonly string[] = []): Html | false =>
    list.length > 0 && html`<dt>${term}</dt><dd>${list.join(', ')}</dd>`;
  return page(
    `Allow access to ${server}?`,
    html`<h1>Allow “<bdi>${shorten(name, MAX_HEADING_NAME_LENGTH)}</bdi>” to use ${server} as you?</h1>
<dl>
<dt>App</dt><dd><bdi>${shorten(name, MAX_NAME_LENGTH)}</bdi><small>${publisher ? `As described by ${publisher}` : 'The app chose this name itself'}</small></dd>
<dt>Your access goes to</dt><dd><strong>${isLocal ? 'A program on this device' : host}</strong>${href.length > MAX_URI_LENGTH ? html`<details><summary>The whole address</summary>${address}</details>` : address}</dd>
${row('The app asks for', scopes)}
${row(`${server} asks ${provider.name} for`, provider.scopes)}
</dl>
<p>${isLocal && 'Any program on this device can claim that name. '}Allow this only if you have just asked that app to connect. You will then sign in with ${provider.name}.</p>
<form method="post">
<input type="hidden" name="csrf" value="${csrf}">
<input type="hidden" name="pending" value="${pending}">
<button name="answer" value="deny">Deny</button>
<button name="answer" value="allow">Allow</button>
</form>`,
  );
}

export function errorPage(advice: string, detail?: string, back?: URL): string {
  const title = 'The sign-in failed';
  const details = detail && html`<p class="detail"><small>${shorten(detail, MAX_DETAIL_LENGTH)}</small></p>`;
  const link = back && html`<p><a href="${back.href}">Go back to ${back.host || 'the app'}</a></p>`;
  return page(title, html`<h1>${title}</h1><p>${advice}</p>${details}${link}`);
}

/** Sends a page as the response of a Koa context. */
export function show(
  ctx: { status: number; body: unknown; set(headers: Record<string, string>): void },
  status: number,
  text: string,
): void {
  const style = createHash('sha256').update(STYLE).digest('base64');
  ctx.status = status;
  ctx.set({
    'content-type': 'text/html; charset=utf-8',
    // No form-action: browsers apply it to every redirect after the form, up to the client's own address.
    'content-security-policy': `default-src 'none'; style-src 'sha256-${style}'; base-uri 'none'; frame-ancestors 'none'`,
    'x-frame-options': 'DENY',
    'x-content-type-options': 'nosniff',
    'referrer-policy': 'same-origin',
    'cache-control': 'no-store',
  });
  ctx.body = text;
}
