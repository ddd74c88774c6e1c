import { type Backend, BackendError, type RecordChanges, type StoredRecord } from '../../backend/backend.js';
import type { DetailedTask } from '../../core/ext/tasks.js';
import { type AuthInfo, ownerOf } from '../../protocol/auth-info.js';
import { TASK_PROGRESS_META_KEY } from '../../protocol/conventions/meta-keys.js';
import { heapShare } from '../../protocol/limits.js';
import { parseOwnJson, stringifyJson } from '../../protocol/messages/json.js';
import type { InputRequest, JSONRPCErrorResponse, JSONRPCRequest, Result } from '../../protocol/types.js';
import { bytesOf, randomId } from '../../util/bytes.js';
import type { AccessOptions } from '../providers/access.js';
import type { TaskSettings } from '../providers/provider.js';
import type { Invocation } from '../request/invocation.js';
import { backendOf } from '../runtime/backend.js';
import type { ServerRuntime } from '../runtime/runtime.js';

/** The fields of a task that are fixed when it is created. */
export interface TaskFacts {
  owner: string;
  tool: string;
  idempotent?: true;
  /** The tool is found and checked anew for each request. If a provider guards it, it must still be found. */
  guardedBy?: 'item' | 'provider';
  /** It was queued ahead of middleware, so `owner` is the caller as it arrived. */
  unchecked?: true;
  scopes?: readonly string[];
  /** Kept only for a tool whose `scopeChallenge` may look at them. */
  arguments?: Record<string, unknown>;
  createdAt: number;
  ttlMs: number;
  pollIntervalMs?: number;
}

export type Outcome =
  | { status: 'completed'; result: Result }
  | { status: 'failed'; error: JSONRPCErrorResponse['error'] }
  | { status: 'cancelled' };

/**
 * Format 1 of a task: a record under `v1:task:<id>`, with these fields. Those that two parties
 * may set at once are claimed, so that the first one stands.
 */
export const FIELD = {
  facts: 'facts',
  /** The status message. */
  message: 'message',
  /** The latest progress reports, oldest first. */
  progress: 'progress',
  /** The owner of an unchecked task, where the worker's middleware has changed who the caller is. */
  owner: 'owner',
  updatedAt: 'updatedAt',
  /** Claimed. */
  outcome: 'outcome',
  /** Claimed, by the worker that starts this attempt. */
  run: (attempt: number): string => `run ${attempt}`,
  /** A liveness probe: set by a worker that would take the task over, and removed by the one that runs it. */
  probe: 'doubt',
  question: (key: string): string => `question ${key}`,
  /** Claimed. The caller's result, or its error as `[code, message, data]`. */
  answer: (key: string): string => `answer ${key}`,
} as const;

const TTL_MS = 24 * 3600 * 1000;
/** Charged for every task: its bookkeeping, its progress, and an outcome of up to `SMALL_OUTCOME_BYTES`. */
const TASK_BYTES = 2048;
const SMALL_OUTCOME_BYTES = 512;
const POLL_MS = { least: 100, most: 5000 };

/** One task in the backend, which any instance may read and change. */
export class TaskRecord {
  readonly id: string;
  readonly facts: TaskFacts;
  /** As last read. */
  fields: StoredRecord;
  readonly #runtime: ServerRuntime;

  constructor(runtime: ServerRuntime, id: string, facts: TaskFacts, fields: StoredRecord = {}) {
    this.#runtime = runtime;
    this.id = id;
    this.facts = facts;
    this.fields = fields;
  }

  /** A new task, which is not stored yet. */
  static forCall(
    { runtime, state }: Invocation,
    { ttlMs = TTL_MS, pollIntervalMs, idempotent }: TaskSettings,
    { scopes, scopeChallenge, visible }: AccessOptions,
    { params }: JSONRPCRequest,
    auth: AuthInfo | undefined,
  ): TaskRecord {
    const isProviderGuarded = state.guards?.some(({ isProvider }) => isProvider);
    return new TaskRecord(runtime, randomId(), {
      owner: ownerOf(auth),
      tool: state.toolName ?? String(params?.name),
      idempotent: idempotent || undefined,
      guardedBy: isProviderGuarded ? 'provider' : (visible ?? scopeChallenge ?? scopes) && 'item',
      scopes,
      arguments: scopeChallenge && (params?.arguments as Record<string, unknown>),
      createdAt: Date.now(),
      ttlMs,
      pollIntervalMs,
    });
  }

  /** Undefined if there is no such task, or it has expired. */
  static async find(runtime: ServerRuntime, id: string): Promise<TaskRecord | undefined> {
    const fields = await backendOf(runtime).tasks.read(keyOf(id));
    const facts = fields[FIELD.facts];
    return facts === undefined ? undefined : new TaskRecord(runtime, id, JSON.parse(facts), fields);
  }

  get msLeft(): number {
    return this.facts.createdAt + this.facts.ttlMs - Date.now();
  }

  get pollIntervalMs(): number {
    // A short task is seen to end soon, and a long one is polled less often.
    const byAge = Math.round((Date.now() - this.facts.createdAt) / 10);
    return this.facts.pollIntervalMs ?? Math.min(Math.max(byAge, POLL_MS.least), POLL_MS.most);
  }

  /** Whether it has ended, or is gone. */
  get isOver(): boolean {
    return FIELD.outcome in this.fields || !(FIELD.facts in this.fields) || this.msLeft <= 0;
  }

  /** The questions that have no answer yet, by key. */
  get questions(): Map<string, InputRequest> {
    const asked = Object.keys(this.fields).flatMap((field) => /^question (.*)/.exec(field)?.[1] ?? []);
    const open = asked.filter((key) => !(FIELD.answer(key) in this.fields));
    // In the order of asking, which a store need not keep.
    open.sort((left, right) => left.length - right.length || (left < right ? -1 : 1));
    return new Map(open.map((key) => [key, parseOwnJson(this.fields[FIELD.question(key)] as string)]));
  }

  /** Stores a new task. It throws before the quota is full, to leave room for the results of earlier tasks. */
  async create(fields: StoredRecord = {}): Promise<void> {
    const facts = JSON.stringify(this.facts);
    await this.#charge(keyOf(this.id), TASK_BYTES + bytesOf(facts), true);
    this.fields = { ...fields, [FIELD.facts]: facts };
    await this.write(this.fields);
  }

  /** Charges a job or an answer to the owner's quota, until the task ends. */
  chargeInput(text: string): Promise<void> {
    return this.#charge(inputKeyOf(this.id), bytesOf(text), false);
  }

  /** Records that the owner has the outcome, so that the record may be evicted early to make room. */
  async markFetched(): Promise<void> {
    await this.#store.quota?.markEvictable(keyOf(this.id));
  }

  async reload(): Promise<void> {
    this.fields = await this.#store.read(keyOf(this.id));
  }

  write(changes: RecordChanges): Promise<void> {
    return this.#store.write(keyOf(this.id), changes, Math.max(this.msLeft, 1));
  }

  /** Sets a field unless it is set already. Resolves with whether it now holds this value. */
  async claim(field: string, value: string): Promise<boolean> {
    return (await this.#store.claim(keyOf(this.id), field, value, Math.max(this.msLeft, 1))) === value;
  }

  /** Stores the outcome. Resolves with false if the task has ended already, and throws if there is no room. */
  async end(outcome: Outcome): Promise<boolean> {
    const json = stringifyJson({ ...outcome, at: Date.now() });
    const bytes = bytesOf(json);
    await this.#store.quota?.release(inputKeyOf(this.id));
    // Sending a stored result takes about four times its size, as it is parsed and written again.
    if (bytes > heapShare() / 2)
      throw new BackendError('full', 'It is too large for the memory of this process (--max-old-space-size)');
    if (bytes > SMALL_OUTCOME_BYTES) await this.#charge(keyOf(this.id), bytes, false);
    return this.claim(FIELD.outcome, json);
  }

  async remove(): Promise<void> {
    const store = this.#store;
    const key = keyOf(this.id);
    await Promise.all([store.remove(key), store.quota?.release(key), store.quota?.release(inputKeyOf(this.id))]);
  }

  /** Has the task's worker read the record now. If this is lost, it reads it a little later by itself. */
  async notifyWorker(): Promise<void> {
    await backendOf(this.#runtime)
      .bus.publish(keyOf(this.id), '')
      .catch(() => undefined);
  }

  onNotified(listener: () => void): Promise<() => void> {
    return backendOf(this.#runtime).bus.subscribe(keyOf(this.id), listener);
  }

  /** The task as its owner sees it. */
  describe(): DetailedTask {
    const { createdAt, ttlMs } = this.facts;
    const ended = this.fields[FIELD.outcome];
    const { at = Number(this.fields[FIELD.updatedAt] ?? createdAt), ...outcome } = parseOwnJson(ended ?? '{}');
    const progress = this.fields[FIELD.progress];
    const statusMessage = ended ? outcome.error?.message : this.fields[FIELD.message];
    return {
      taskId: this.id,
      ...(ended ? outcome : this.#progress()),
      ...(statusMessage !== undefined && { statusMessage }),
      createdAt: new Date(createdAt).toISOString(),
      lastUpdatedAt: new Date(at).toISOString(),
      ttlMs,
      pollIntervalMs: this.pollIntervalMs,
      ...(progress && { _meta: { [TASK_PROGRESS_META_KEY]: parseOwnJson(progress) } }),
    };
  }

  #progress(): object {
    const { questions } = this;
    if (questions.size === 0) return { status: 'working' };
    return { status: 'input_required', inputRequests: Object.fromEntries(questions) };
  }

  async #charge(key: string, amount: number, headroom: boolean): Promise<void> {
    const charge = { owner: this.facts.owner, amount, ttlMs: Math.max(this.msLeft, 1), headroom };
    if ((await this.#store.quota?.charge(key, charge)) !== false) return;
    throw new BackendError('full', "This caller's tasks have no more room until some results are fetched or expire");
  }

  get #store(): Backend['tasks'] {
    return backendOf(this.#runtime).tasks;
  }
}

function inputKeyOf(id: string): string {
  return `v1:task-input:${id}`;
}

function keyOf(id: string): string {
  return `v1:task:${id}`;
}
