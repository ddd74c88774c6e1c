// Serves a tool over HTTP and calls it. `load` is `import` or `require`.
// The tool has a plain JSON Schema, so the validator's lazily loaded file has to be found too.
module.exports = async function serveAndCall(load) {
  const { McpServer, fromJsonSchema } = await load('mcpwire/server');
  const { serve } = await load('mcpwire/node');
  const { Client } = await load('mcpwire/client');

  const server = new McpServer({ name: 'installed', version: '1.0.0' });
  const inputSchema = fromJsonSchema({ type: 'object', properties: { name: { type: 'string' } }, required: ['name'] });
  server.registerTool('greet', { inputSchema }, ({ name }) => ({
    content: [{ type: 'text', text: `Hello, ${name}` }],
  }));
  const listener = await serve(server, { port: 0 });

  const client = new Client({ name: 'caller', version: '1.0.0' });
  await client.connect(listener.url);
  const greeted = await client.callTool({ name: 'greet', arguments: { name: 'world' } });
  const refused = await client.callTool({ name: 'greet', arguments: {} });
  console.log(JSON.stringify({ text: greeted.content[0].text, refused: refused.isError }));
  await client.close();
  await listener.close();
};
