// Identifies OAuth clients: by dynamic registration, or by the metadata document at the URL that is their id.
import { lookup } from 'node:dns/promises';
import type { ClientMetadata } from 'oidc-provider';
import { readReply } from '../../protocol/oauth/request.js';
import { isPrivateHost } from '../../util/address.js';
import type { SignInOptions } from './options.js';
import { Keys } from './storage/keys.js';

const MAX_REGISTRATION_BYTES = 1500;

/** The client metadata fields that are kept. The rest could only make a sign-in fail, or make us fetch something. */
const KEPT = ['client_name', 'redirect_uris', 'token_endpoint_auth_method', 'jwks_uri', 'jwks'];

function pick(metadata: Record<string, unknown>, names: string[]): Record<string, unknown> {
  return Object.fromEntries(names.flatMap((name) => (metadata[name] ? [[name, metadata[name]]] : [])));
}

/** A client's id is its registration, encrypted. So registrations take no storage, and never expire. */
export class Registrations {
  readonly #keys: Keys;

  constructor({ secret, resource }: SignInOptions) {
    this.#keys = new Keys(secret, String(resource));
  }

  /** Registers a client, and returns its id and the metadata that was kept. Undefined if that is too large. */
  add(metadata: Record<string, unknown>): { id: string; kept: Record<string, unknown> } | undefined {
    // RFC 7591's default method is set explicitly, since `clientDefaults` has the one for metadata documents.
    const kept = { token_endpoint_auth_method: 'client_secret_basic', ...pick(metadata, KEPT) };
    if (Buffer.byteLength(JSON.stringify(kept)) > MAX_REGISTRATION_BYTES) return undefined;
    return { id: this.#keys.encrypt(kept, 'client'), kept };
  }

  find(id: string): ClientMetadata | undefined {
    const kept = this.#keys.decrypt<Partial<ClientMetadata>>(id, 'client');
    if (!kept) return undefined;
    const hasSecret = kept.token_endpoint_auth_method?.startsWith('client_secret');
    return { ...kept, client_id: id, ...(hasSecret && { client_secret: this.secretOf(id) }) };
  }

  secretOf(id: string): string {
    return this.#keys.hash('client secret', id);
  }
}

/**
 * Fetches a client's metadata document or keys, from a public address only. The `dispatcher` that oidc-provider puts in
 * `init` checks the address again on the connected socket, against DNS rebinding.
 */
export async function fetchClientDocument(target: string | URL | Request, init?: RequestInit): Promise<Response> {
  const url = new URL(String(target));
  const refusal = new Error(`${url.origin} is not a public https address`);
  if (url.protocol !== 'https:' || isPrivateHost(url.hostname)) throw refusal;
  const addresses = await lookup(url.hostname.replace(/^\[|]$/g, ''), { all: true });
  if (addresses.some(({ address, family }) => isPrivateHost(family === 6 ? `[${address}]` : address))) throw refusal;
  const headers = { accept: 'application/json', 'user-agent': 'mcpwire' };
  const reply = await readReply(await fetch(url, { ...init, headers, redirect: 'manual' }));
  const { json = {}, status } = reply;
  const kept = pick(json, json.client_id ? ['client_id', 'token_endpoint_auth_methods_supported', ...KEPT] : ['keys']);
  return Response.json(kept, { status, headers: { 'cache-control': reply.headers.get('cache-control') ?? '' } });
}
