import { createRequestStateCodec, McpServer } from 'mcpwire/server';
import { addAskingTools } from './fixture/asking.js';
import { addContentTools } from './fixture/content.js';
import { addInputRequired, type Step } from './fixture/input-required.js';
import { addPrompts } from './fixture/prompts.js';
import { addResources } from './fixture/resources.js';
import { addSchemaTools } from './fixture/schemas.js';
import { skills } from './fixture/skills.js';
import { addStreamingTools } from './fixture/streaming.js';
import { addTaskTools } from './fixture/tasks.js';

/** The same in every process, so that any instance of a fleet reads the state that another one minted. */
const STATE_KEY = 'a key for the conformance fixture, and no secret';

/** A server that offers what the suite's server scenarios ask for, built on the public API alone. */
export function createFixture(): McpServer {
  const codec = createRequestStateCodec<Step>({ key: STATE_KEY });
  const server = new McpServer(
    { name: 'mcpwire-conformance', version: '1.0.0' },
    {
      capabilities: { logging: {}, resources: { subscribe: true } },
      requestState: { verify: codec.verify },
      extensions: [skills],
    },
  );
  addContentTools(server);
  addSchemaTools(server);
  addStreamingTools(server);
  addAskingTools(server);
  addInputRequired(server, codec);
  addTaskTools(server);
  addResources(server);
  addPrompts(server);
  return server;
}
