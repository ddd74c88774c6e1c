// Runs the guide's Worker at its public address, with a KV namespace in memory.
import worker from './guide.js';

const values = new Map();
const OAUTH_KV = {
  get: async (key, options) =>
    options?.type === 'json' ? JSON.parse(values.get(key) ?? null) : (values.get(key) ?? null),
  put: async (key, value) => void values.set(key, value),
  delete: async (key) => void values.delete(key),
  list: async ({ prefix }) => ({
    keys: [...values.keys()].filter((name) => name.startsWith(prefix)).map((name) => ({ name })),
    list_complete: true,
  }),
};

export default {
  fetch(request, _env, ctx) {
    const { pathname, search } = new URL(request.url);
    const forwarded = new Request(`https://mcp.example.com${pathname}${search}`, request);
    forwarded.headers.set('host', 'mcp.example.com');
    return worker.fetch(forwarded, { OAUTH_KV }, ctx);
  },
};
