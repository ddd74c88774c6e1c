// Detects whether `fetch` is mocked, proxied or instrumented. Only if it is not may the client use `node:http`.
import { memoize } from '../../../util/memo.js';

interface Dispatcher {
  dispatch(options: object, handler: object): boolean;
  isMockActive?: boolean;
}

const DISPATCHERS = [Symbol.for('undici.globalDispatcher.1'), Symbol.for('undici.globalDispatcher.2')];
const isNodeFetch = /* @__PURE__ */ memoize(isDefinedByNode);
const isDefaultAgent = /* @__PURE__ */ memoize(isPlainAgent);
let fetchRequests: { hasSubscribers: boolean } | undefined;

/** Whether this is Node, and has not been told to send `fetch` through the proxy of its environment. */
export function hasDirectNodeHttp(): boolean {
  const { process } = globalThis;
  if (typeof process?.getBuiltinModule !== 'function' || !isDefault(globalThis.fetch, isNodeFetch)) return false;
  const flags = `${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS}`;
  return process.env.NODE_USE_ENV_PROXY !== '1' && !flags.includes('--use-env-proxy');
}

/** Whether `fetch` and its dispatcher are Node's own and uninstrumented. Checked per request, as mocks come and go. */
export function isFetchUntouched(): boolean {
  fetchRequests ??= process.getBuiltinModule('node:diagnostics_channel').channel('undici:request:create');
  return (
    !fetchRequests.hasSubscribers &&
    isDefault(globalThis.fetch, isNodeFetch) &&
    DISPATCHERS.every((key) => isDefault(Reflect.get(globalThis, key), isDefaultAgent))
  );
}

/** Turns off the 5-minute idle timeouts of Node's `fetch`, so only ours apply. The global dispatcher is still used. */
export function withoutTimeLimits(init: RequestInit | undefined): RequestInit | undefined {
  const undici = globalThis.process?.versions?.undici;
  if (!undici || !isDefault(globalThis.fetch, isNodeFetch)) return init;
  const current = (): Dispatcher =>
    Reflect.get(globalThis, DISPATCHERS[Number.parseInt(undici, 10) >= 8 ? 1 : 0] as symbol);
  const dispatcher = {
    dispatch: (options: object, handler: object): boolean =>
      current().dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
    get isMockActive(): unknown {
      return current().isMockActive;
    },
  };
  return { dispatcher, ...init } as RequestInit;
}

/** Whether a global is unset or passes `test`. */
function isDefault(value: object | undefined, test: (value: object) => boolean): boolean {
  return !value || test(value);
}

/**
 * Whether a function is Node's own `fetch`, which may have been replaced before this module was loaded. Mocks, proxies,
 * arrow functions and most wrappers differ in shape, and are never called here. A function of the right shape is called
 * once with a URL that throws when it is read, so nothing is sent, and the stack shows where the function is defined.
 * The call loads undici, but a wrapper can have the same shape and property descriptor as the original.
 */
function isDefinedByNode(candidate: object): boolean {
  const types = globalThis.process?.getBuiltinModule?.('node:util').types;
  const fetch = candidate as (url: object) => Promise<unknown>;
  if (!globalThis.process?.versions?.undici || types?.isProxy(fetch)) return false;
  if (fetch.name !== 'fetch' || fetch.length !== 1 || Reflect.ownKeys(fetch).length > 3) return false;
  let frames: string[] = [];
  const url = {
    toString(): never {
      const { stackTraceLimit } = Error;
      Reflect.set(Error, 'stackTraceLimit', 30);
      const error = new TypeError('This is not a request');
      Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
      frames = String(error.stack).split('\n');
      throw error;
    },
  };
  try {
    fetch(url).catch(() => undefined);
  } catch {
    return false;
  }
  const ownFrame = frames.findIndex((frame) => frame.includes(`at ${isDefinedByNode.name} `));
  return /[ (]node:/.test(frames[ownFrame - 1] ?? '');
}

/** An undici `Agent` with no options, which is what Node installs. Anything unfamiliar counts as the user's. */
function isPlainAgent(dispatcher: object): boolean {
  const member = (name: string): unknown => {
    const key = Object.getOwnPropertySymbols(dispatcher).find((symbol) => symbol.description === name);
    return key && Reflect.get(dispatcher, key);
  };
  const options = member('options');
  return (
    dispatcher.constructor?.name === 'Agent' &&
    Reflect.get(dispatcher, 'dispatch') === Object.getPrototypeOf(dispatcher).dispatch &&
    Object(member('factory')).name === 'defaultFactory' &&
    options !== undefined &&
    Object.values(Object(options)).every((value) => value === undefined || value === Number.POSITIVE_INFINITY)
  );
}
