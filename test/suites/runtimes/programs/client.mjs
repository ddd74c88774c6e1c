// The client that every runtime runs. It reports what it saw, step by step, and the suite judges that.
import { Client } from 'mcpwire/client';
import { SkillsClient } from 'mcpwire/client/ext/skills';

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function call(client, name, args = {}, options = {}) {
  const { content, isError } = await client
    .callTool({ name, arguments: args }, { signal: AbortSignal.timeout(10_000), ...options })
    .catch(({ message }) => ({ content: [{ text: message }], isError: true }));
  return isError ? { error: content[0].text } : content[0].text;
}

async function soon(isSo) {
  for (let tries = 0; tries < 40; tries++) {
    if (await isSo()) return true;
    await pause(50);
  }
  return false;
}

async function cancel(client, arrange) {
  const before = await call(client, 'cancelled');
  const controller = new AbortController();
  const options = { signal: controller.signal, ...arrange(() => controller.abort()) };
  await call(client, 'hang', {}, options);
  return soon(async () => (await call(client, 'cancelled')) !== before);
}

const STEPS = {
  era: (client) => client.getProtocolEra(),
  // Side by side and cold, so that requests share what is loaded on first need.
  jsonSchema: (client) => Promise.all(['café', 'b', '42'].map((word) => call(client, 'shout', { word }))),
  tools: async (client) => (await client.listTools()).tools.length,
  // Often enough for the schemas to be compiled, where a runtime allows that.
  async sum(client) {
    let sum = 0;
    for (let round = 0; round < 60; round++) sum = Number(await call(client, 'add', { a: sum, b: 2 }));
    return sum;
  },
  async progress(client) {
    const seen = [];
    seen.push(await call(client, 'count', {}, { onprogress: ({ progress }) => seen.push(progress) }));
    return seen;
  },
  async skill(client) {
    const skills = new SkillsClient(client);
    return (await skills.read((await skills.list()).skills[0])).body;
  },
  inputRequired: (client) => call(client, 'require'),
  ask: async (client) => [await call(client, 'ask'), await call(client, 'ask', {}, { onprogress() {} })],
  task: (client) => call(client, 'brew'),
  cancel: (client) => cancel(client, (stop) => ({ onprogress: stop })),
  // Before the response has begun, only the request's own signal can tell the server.
  cancelSilent: (client) => cancel(client, (stop) => void setTimeout(stop, 300)),
  async change(client) {
    let heard = false;
    client.setNotificationHandler('notifications/tools/list_changed', () => {
      heard = true;
    });
    if (client.getProtocolEra() === 'modern') await client.listen({ toolsListChanged: true }, { timeout: 5000 });
    return [await call(client, 'change'), await soon(() => heard)];
  },
};

/** `target` gives a URL or a transport. */
export async function exercise(target) {
  const report = {};
  for (const [era, mode] of Object.entries({ modern: 'auto', legacy: 'legacy' })) {
    const client = new Client({ name: 'anywhere', version: '1' }, { versionNegotiation: { mode } });
    client.setRequestHandler('elicitation/create', async () => {
      await pause(50);
      return { action: 'accept', content: { size: 'large' } };
    });
    await client.connect(target());
    report[era] = {};
    for (const [name, step] of Object.entries(STEPS)) {
      report[era][name] = await Promise.resolve(step(client)).catch(({ message }) => ({ error: message }));
    }
    await client.close();
  }
  return report;
}
