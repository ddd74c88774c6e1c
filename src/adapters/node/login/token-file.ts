import { access, constants, mkdir, readFile, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { DpopSession } from '../../../client/auth/dpop.js';
import { oauthClientInformation, oauthTokens } from '../../../core/builders.js';
import { once } from '../../../core/once.js';
import { digest, fromUtf8, randomId } from '../../../util/bytes.js';
import { orUndefined } from '../../../util/maybe-promise.js';

const VERSION = 1;
const MAX_LOGINS = 1000;
/** Take over a dead holder's lock after 10 s, and wait at least 100 s for a live one. */
const LOCK_TIMING = { stale: 10_000, retries: { retries: 1000, factor: 1.3, minTimeout: 10, maxTimeout: 110 } };
/** The waits between attempts at a rename, five seconds in all. */
const RENAME_DELAYS_MS = [10, 20, 50, 100, 200, 500, 1000, 1000, 2000];

const loginSchema = /* @__PURE__ */ once(() =>
  z.looseObject({
    resource: z.string(),
    issuer: z.string(),
    /** Which program logged in. */
    app: z.string(),
    client: oauthClientInformation().loose().optional(),
    tokens: oauthTokens().loose().optional(),
  }),
);

const contentsSchema = /* @__PURE__ */ once(() =>
  z.looseObject({
    version: z.literal(VERSION),
    /** The latest first. */
    logins: z.array(loginSchema()),
    dpopKey: z.record(z.string(), z.unknown()).optional(),
  }),
);

export type Login = z.infer<ReturnType<typeof loginSchema>>;
type Contents = z.infer<ReturnType<typeof contentsSchema>>;

function defaultPath(): string {
  const { APPDATA, XDG_CONFIG_HOME } = process.env;
  const folder = (process.platform === 'win32' ? APPDATA : XDG_CONFIG_HOME) || join(homedir(), '.config');
  return join(folder, 'mcpwire', 'tokens.json');
}

/** Renames a file over another. It retries on Windows, where that fails while any program has the target open. */
async function replaceFile(draft: string, path: string): Promise<void> {
  for (const delay of process.platform === 'win32' ? RENAME_DELAYS_MS : []) {
    try {
      return await rename(draft, path);
    } catch (error) {
      if (!['EPERM', 'EACCES', 'EBUSY'].includes(Object(error).code)) throw error;
    }
    await sleep(delay);
  }
  return rename(draft, path);
}

/** The file that stores logins. Readers need no lock, because a write replaces the whole file atomically. */
export class TokenFile {
  readonly #path: string;

  constructor(path = defaultPath()) {
    this.#path = resolve(path);
  }

  async read(): Promise<Contents> {
    const bytes = await readFile(this.#path).catch((cause: NodeJS.ErrnoException) => {
      if (cause.code === 'ENOENT') return new Uint8Array();
      throw new Error(`The token file ${this.#path} cannot be read: ${cause.message}`, { cause });
    });
    const text = fromUtf8(bytes).trim();
    return text ? this.#parse(text) : { version: VERSION, logins: [] };
  }

  /** Applies the changes that `change` gives for the present contents, and resolves to the result. */
  update(change: (contents: Contents) => Partial<Contents>): Promise<Contents> {
    return this.withLock('write', async (path) => {
      const present = await this.read();
      const contents = { ...present, ...change(present) };
      const text = JSON.stringify({ ...contents, logins: contents.logins.slice(0, MAX_LOGINS) }, null, 2);
      const draft = `${path}.${randomId(6)}.tmp`;
      try {
        await writeFile(draft, `${text}\n`, { mode: 0o600, flag: 'wx', flush: true });
        await replaceFile(draft, path);
      } finally {
        await rm(draft, { force: true });
      }
      return contents;
    });
  }

  /** Runs `work` under the lock of that name, which holds across processes. It is given the file's real path. */
  async withLock<T>(name: string, work: (path: string) => Promise<T>): Promise<T> {
    const { default: lockfile } = await import('proper-lockfile');
    await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
    const path = await realpath(this.#path).catch(() => this.#path);
    // Fail now if the folder is not writable, since the lock would retry for minutes.
    await access(dirname(path), constants.W_OK);
    const lockPath = `${path}.${(await digest(name)).slice(0, 12)}`;
    // Ignore a lost lock, as after the machine sleeps. By default the library throws an uncatchable error.
    const options = { ...LOCK_TIMING, realpath: false, onCompromised: () => {} };
    const release = await lockfile.lock(lockPath, options).catch((cause) => {
      throw new Error(`The token file ${this.#path} cannot be locked: ${cause.message}`, { cause });
    });
    try {
      return await work(path);
    } finally {
      await release().catch(() => {});
    }
  }

  /** A DPoP session with the file's key, which is created on first use. The stored tokens are bound to that key. */
  async dpopSession(): Promise<DpopSession> {
    const { calculateJwkThumbprint, exportJWK, generateKeyPair, importJWK } = await import('jose');
    const alg = 'ES256';
    let { dpopKey } = await this.read();
    if (!dpopKey) {
      const fresh = await exportJWK((await generateKeyPair(alg, { extractable: true })).privateKey);
      ({ dpopKey } = await this.update((contents) => ({ dpopKey: contents.dpopKey ?? { ...fresh } })));
    }
    const { d, ...publicJwk } = dpopKey ?? {};
    const privateKey = (await importJWK({ ...publicJwk, d: String(d) }, alg)) as CryptoKey;
    const publicKey = (await importJWK(publicJwk, alg)) as CryptoKey;
    const thumbprint = await calculateJwkThumbprint(publicJwk);
    return DpopSession.create({ keyPair: { privateKey, publicKey, publicJwk, thumbprint, alg } });
  }

  #parse(text: string): Contents {
    // Discard the JSON parser's error, since its message would quote the tokens.
    const json: { version?: unknown } | null | undefined = orUndefined(() => JSON.parse(text));
    if (json === undefined) throw this.#unusable('is damaged: it is not JSON');
    const result = contentsSchema().safeParse(json);
    if (result.success) return result.data;
    if (Number(json?.version) > VERSION) throw this.#unusable(`has version ${json?.version}, of a newer mcpwire`);
    const [issue] = result.error.issues;
    throw this.#unusable(`is damaged: ${issue?.path.join('.') || 'contents'}: ${issue?.message}`);
  }

  #unusable(fault: string): Error {
    const remedy = 'It was left as it is: repair it, or delete it and log in again';
    return new Error(`The token file ${this.#path} ${fault}. ${remedy}`);
  }
}
