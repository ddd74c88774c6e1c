import { McpServer } from 'mcpwire/server';
import * as z from 'zod';

export const server = new McpServer({ name: 'weather', version: '1.0.0' });

server.registerTool(
  'to_fahrenheit',
  {
    description: 'Converts a temperature from Celsius',
    inputSchema: { celsius: z.number() },
    outputSchema: { fahrenheit: z.number() },
  },
  ({ celsius }) => ({ structuredContent: { fahrenheit: celsius * 1.8 + 32 } }),
);
