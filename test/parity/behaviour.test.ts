import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { run, typeCheck } from '../project/run.js';

const PROGRAMS = 'test/parity/programs';
const files = readdirSync(PROGRAMS);
const alike = files.filter((file) => !['observe.ts', 'options.ts', 'defaults.ts'].includes(file));

// Inside the project, so that the copies find its libraries.
mkdirSync('.cache', { recursive: true });
const copies = mkdtempSync('.cache/parity-');

beforeAll(() => {
  for (const file of files) {
    const program = readFileSync(join(PROGRAMS, file), 'utf8');
    writeFileSync(join(copies, file), program.replaceAll('@modelcontextprotocol/', 'mcpwire/'));
  }
  const project = { extends: '../../tsconfig.json', include: ['*.ts', `../../${PROGRAMS}`] };
  writeFileSync(join(copies, 'tsconfig.json'), JSON.stringify(project));
});

afterAll(() => rmSync(copies, { recursive: true }));

/** What a program observes on the official SDK, and then with its imports changed. */
function runOnBoth(file: string) {
  return Promise.all(
    [PROGRAMS, copies].map(async (folder) => {
      const output = await run(process.execPath, ['--import', 'tsx', join(folder, file)], { timeout: 50_000 });
      return Object.fromEntries(
        output
          .split('\n')
          .filter((line) => line.startsWith('['))
          .map((line) => JSON.parse(line)),
      );
    }),
  );
}

test('the programs type-check against both SDKs', async () => {
  expect(await typeCheck(copies)).toBe('');
});

test.each(alike)('%s observes the same on both SDKs', async (file) => {
  const [official, ours] = await runOnBoth(file);
  expect(ours).toEqual(official);
});

test('the changed defaults differ as their rows say', async () => {
  const [official, ours] = await runOnBoth('defaults.ts');
  const labels = Object.keys(official);
  const sdkError = (code: string) => ({ threw: 'SdkError', code });
  expect(Object.fromEntries(labels.map((label) => [label, [official[label], ours[label]]]))).toEqual({
    'No check of `Origin`': [200, 403],
    'Legacy clients get no session': [false, true],
    'A legacy reply is always a stream': ['text/event-stream', 'application/json'],
    "An exception's text reaches the caller": [true, false],
    '`requireScopes` lets a caller without auth through': [false, true],
    'Arguments are validated as sent': [true, false],
    'A tool may return any object': [false, true],
    '`structuredContent` goes out as returned': [{ secret: 1 }, {}],
    'Template variables arrive percent-encoded': [false, true],
    '`ctx.mcpReq.elicitInput` and `requestSampling` throw on modern': [true, false],
    '`ctx.mcpReq._meta` lacks': [false, true],
    'A handler needs its capability declared': [sdkError('CAPABILITY_NOT_SUPPORTED'), null],
    '`McpServer` declares': [false, true],
    'The client uses the `initialize` handshake': ['legacy', 'modern'],
    'An abort is `RequestTimeout`': ['REQUEST_TIMEOUT', 'REQUEST_ABORTED'],
    'A list is empty before `connect()`': [{ tools: [] }, sdkError('NOT_CONNECTED')],
    '`SUPPORTED_PROTOCOL_VERSIONS` has 2024-10-07': [true, false],
    '`ping`, `subscribeResource`': [sdkError('METHOD_NOT_SUPPORTED_BY_PROTOCOL_VERSION'), true],
    '`sendResourceUpdated` goes to the peer': [1, 0],
    "Middleware sees a tool's failure as a result": [[], ['db-7.internal']],
    '`connect()` takes one transport': [sdkError('ALREADY_CONNECTED'), null],
    '`getClientCapabilities`, `getClientVersion`': ['parity', sdkError('METHOD_NOT_SUPPORTED_BY_PROTOCOL_VERSION')],
  });
  const page = readFileSync('docs/migration.md', 'utf8');
  expect(labels.filter((label) => !page.includes(`\n| ${label}`))).toEqual([]);
});
