import { parse } from '@babel/parser';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../support/property.js';
import { migrate, SDK } from './support.js';

// Each `~` is a place for white space or a comment.
const HEAD = [
  `import~{~McpServer~,~ResourceTemplate~}~from~'${SDK}/server/mcp.js'~;`,
  `import {~ErrorCode~,~type Tool~,~CallToolResultSchema~,~McpError~,~PingRequestSchema~} from '${SDK}/types.js';`,
  `import type {~RequestHandlerExtra~} from '${SDK}/shared/protocol.js';`,
  `import {~InvalidTokenError~}~from '${SDK}/server/auth/errors.js';`,
  `import * as types from~'${SDK}/types.js';`,
  'const server = new McpServer(info);',
];
const STATEMENTS = [
  `server~.tool(~'a'~,~'Text'~,~{~n: z.int()~}~,~(args, extra) =>~extra~.~signal~);`,
  `server.tool(~'b'~,~(~{~requestId~,~sessionId~,~authInfo~}~) => 0);`,
  `server.prompt('c',~{}~,~(args, extra) => unknown(~{~extra~}~, ...[extra]));`,
  `server.resource('d',~new ResourceTemplate(u, { list: (x) => x~[~'_meta'~] })~,~table.read~);`,
  `server.server.setRequestHandler(~PingRequestSchema~,~(r, extra) => extra~.requestInfo~?.headers);`,
  `server.server.setNotificationHandler(~types~.~ProgressNotificationSchema~, f);`,
  `client.callTool(~p~,~CallToolResultSchema~,~options~);`,
  `client.callTool(~p~,~CallToolResultSchema~);`,
  `if (e~instanceof~McpError~) log(e.code ===~ErrorCode~.~RequestTimeout~, ErrorCode.ParseError);`,
  `fail(new~InvalidTokenError(~'no'~), types.McpError, types~.ToolSchema);`,
  `{ const f = (extra:~RequestHandlerExtra<~A~,~B~>) => extra.sendRequest(~r~); }`,
  `{ const {~ToolSchema~,~isJSONRPCError~}~=~await import(~'${SDK}/types.js'~)~; }`,
  'use(options.signal);',
];

const programs = fc
  .record({
    statements: fc.shuffledSubarray(STATEMENTS),
    gaps: fc.infiniteStream(fc.constantFrom(' ', ' ', ' ', '\n\t', '/* #, {} */', ' // #, }\n')),
    eol: fc.constantFrom('\n', '\r\n'),
  })
  .map(({ statements, gaps, eol }) => {
    let count = 0;
    const gap = () => String(gaps.next().value).replace('#', `note ${count++}`);
    return { eol, text: `${[...HEAD, ...statements].join('\n').replaceAll('~', gap)}\n`.replaceAll('\n', eol) };
  });

function commentsOf(text: string): string[] {
  const { comments } = parse(text, { sourceType: 'module', plugins: ['typescript'] });
  return (comments ?? []).map(({ value }) => value).filter((value) => value.includes('note'));
}

test('any layout migrates once and for all, keeping each comment and the line endings', async () => {
  const property = fc.asyncProperty(programs, async ({ text, eol }) => {
    const after = (await migrate({ 'a.ts': text })).read('a.ts');
    expect(commentsOf(after).sort()).toEqual(commentsOf(text).sort());
    expect(new Set(after.match(/\r?\n/g))).toEqual(new Set([eol]));
    expect(after).not.toMatch(/\.(tool|prompt|resource)\(/);
  });
  await fc.assert(property, { ...seeded(100), endOnFailure: true });
});
