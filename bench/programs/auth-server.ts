import { toNodeHandler } from 'mcpwire/node';
import { type AuthOptions, createMcpHandler } from 'mcpwire/server';
import { listen } from './faces.js';
import { createServer } from './sdk-definition.js';
import { settings } from './workload.js';

const { auth } = settings as { auth?: AuthOptions };

await listen(toNodeHandler(createMcpHandler(createServer(), { auth })));
