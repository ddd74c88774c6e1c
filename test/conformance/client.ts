// The client that the conformance suite runs. It uses the public API only, with default negotiation.
import { Client, type ClientOptions } from 'mcpwire/client';
import { authOptionsFor } from './auth-client.js';
import { SKILLS_SCENARIOS } from './skills-client.js';

const url = String(process.argv.at(-1));
const scenario = process.env.MCP_CONFORMANCE_SCENARIO ?? '';
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');

const SAMPLE_VALUES: Record<string, unknown> = { string: 'sample', number: 2, integer: 2, boolean: true };

/** Calls every listed tool, with a value for each of its required arguments. */
async function callEveryTool(client: Client): Promise<void> {
  for (const { name, inputSchema } of (await client.listTools()).tools) {
    const values = (inputSchema.required ?? []).map((key) => [
      key,
      SAMPLE_VALUES[Object(inputSchema.properties?.[key]).type],
    ]);
    await client.callTool({ name, arguments: Object.fromEntries(values) });
  }
}

const SCENARIOS: Record<string, (client: Client) => Promise<unknown>> = {
  ...SKILLS_SCENARIOS,
  'json-schema-ref-no-deref': (client) => client.listTools(),
  async 'http-custom-headers'(client) {
    await client.listTools();
    for (const call of context.toolCalls) await client.callTool(call);
  },
  async 'http-standard-headers'(client) {
    await callEveryTool(client);
    for (const { uri } of (await client.listResources()).resources) await client.readResource({ uri });
    for (const { name } of (await client.listPrompts()).prompts) await client.getPrompt({ name });
  },
  async 'json-schema-2020-12-preservation'(client) {
    const { tools } = await client.listTools();
    const schema = tools.find(({ name }) => name === 'json_schema_2020_12_tool')?.inputSchema;
    await client.callTool({ name: 'json_schema_echo', arguments: { schema } });
  },
};

const options: ClientOptions = { capabilities: { elicitation: { form: { applyDefaults: true } } } };
const client = new Client({ name: 'mcpwire-conformance', version: '1.0.0' }, options);
client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: {} }));
client.setRequestHandler('roots/list', () => ({ roots: [] }));
client.setRequestHandler('sampling/createMessage', () => ({
  role: 'assistant',
  model: 'sample',
  content: { type: 'text', text: 'sample' },
}));

await client.connect(url, scenario.startsWith('auth/') ? authOptionsFor(scenario, context, url) : {});
try {
  await (SCENARIOS[scenario] ?? callEveryTool)(client);
} finally {
  await client.close();
}
