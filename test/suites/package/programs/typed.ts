import { McpServer } from 'mcpwire/server';
import * as z from 'zod';

type IsString<T> = 0 extends 1 & T ? false : T extends string ? true : false;

new McpServer({ name: 'typed', version: '1.0.0' }).registerTool(
  'greet',
  { inputSchema: z.object({ name: z.string() }) },
  ({ name }) => {
    // Declarations that fail to resolve would leave `any` here, which compiles everywhere else.
    const inferred: IsString<typeof name> = true;
    return { content: [{ type: 'text', text: `${name} ${inferred}` }] };
  },
);
