// One process of a deployment. It prints its port when it is ready.
import { Redis } from 'ioredis';
import { signIn } from 'mcpwire/auth';
import { serve } from 'mcpwire/node';
import { redisBackend } from 'mcpwire/redis';
import { sqliteBackend } from 'mcpwire/sqlite';
import { notesServer, SECRET } from '../../sign-in/notes-server.js';
import { providerAt } from '../../sign-in/stand-in.js';

const { resource, kind, providerOrigin, redis, file, accessTokenSeconds } = JSON.parse(String(process.argv[2]));
const backend = redis
  ? redisBackend(new Redis(redis, { lazyConnect: true }))
  : sqliteBackend(new (process.getBuiltinModule('node:sqlite').DatabaseSync)(file));
const provider = providerAt(kind, providerOrigin);
const auth = signIn({
  resource,
  secret: SECRET,
  provider,
  name: 'Notes',
  accessTokenSeconds,
  allow: ({ name }, { scopes }) => name !== 'mallory' && scopes,
});
const { port } = await serve(notesServer(auth), { port: 0, auth, backend });
console.log(`Serving MCP at http://127.0.0.1:${port}/mcp`);
