import fc from 'fast-check';
import { createMcpHandler, McpServer } from 'mcpwire/server';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { decodeHeaderValue, encodeHeaderValue } from '../../src/protocol/headers.js';
import { exceededLimit, FrameError, parseFrame, refuseUnparsed } from '../../src/protocol/messages/frames.js';
import { runWireCapped } from '../../src/protocol/zod/internals.js';
import { seeded } from '../support/property.js';
import { headersFor, INFO, type Json, legacy, user } from '../support/wire.js';

const anyText = fc.string({ unit: 'binary' });
const madeOf = (...pieces: string[]) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 8 });

function handle(options = {}) {
  const server = new McpServer(INFO);
  server.registerTool('client', {}, (ctx) => JSON.stringify(ctx.client));
  const { fetch } = createMcpHandler(server, options);
  return (message: Json, headers = {}, subject = 'ann') => {
    const init = { method: 'POST', headers: { ...headersFor(message), ...headers }, body: JSON.stringify(message) };
    return fetch(new Request('http://localhost/mcp', init), { authInfo: user(subject) });
  };
}

describe('a header value', () => {
  const tricky = madeOf('=?base64?', '?=', '=', 'QQ', 'A', ' ', '\t', '\r\n', '\ufeff', 'é', '\u00a0');

  it('comes back as it was, whatever the text', () => {
    const survives = (text: string): void => {
      const carried = new Headers({ name: encodeHeaderValue(text) }).get('name') as string;
      expect(carried).toMatch(/^[\t\x20-\x7e]*$/);
      expect(decodeHeaderValue(carried)).toBe(text);
    };
    fc.assert(fc.property(fc.oneof(anyText, tricky), survives), seeded(1000));
  });

  it('is read as Base64 says, or refused', () => {
    const isReadRightly = (payload: string): void => {
      const isBase64 = /^(?:[\w+/]{4})*(?:[\w+/]{2}==|[\w+/]{3}=)?$/.test(payload);
      const expected = isBase64 ? Buffer.from(payload, 'base64').toString() : undefined;
      expect(decodeHeaderValue(`=?base64?${payload}?=`)).toBe(expected);
    };
    fc.assert(fc.property(madeOf('QQ', 'w6k', 'A', '=', '==', '/', '-', ' '), isReadRightly), seeded(1000));
  });
});

describe('a session id', () => {
  const post = handle();
  const whoAmI = legacy('tools/call', { name: 'client' });
  const issue = async (name: string, protocolVersion = '2025-11-25', capabilities = {}): Promise<string> => {
    const params = { protocolVersion, capabilities, clientInfo: { name, version: name } };
    return String((await post(legacy('initialize', params))).headers.get('mcp-session-id'));
  };

  it('takes any handshake to another instance, for its principal alone', async () => {
    const elsewhere = handle();
    const revision = fc.constantFrom('2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25');
    const name = fc.string({ unit: 'binary', maxLength: 100, size: 'max' });
    const experimental = fc.dictionary(name, fc.dictionary(anyText, fc.jsonValue({ maxDepth: 2 })));
    const property = fc.asyncProperty(name, revision, experimental, async (name, revision, experimental) => {
      const id = await issue(name, revision, { elicitation: { url: {} }, experimental });
      expect(id).toMatch(/^[\x21-\x7e]{1,2500}$/);
      const { result } = await (await elsewhere(whoAmI, { 'mcp-session-id': id })).json();
      expect(JSON.parse(result.content[0].text)).toMatchObject({
        revision,
        capabilities: { elicitation: { url: {} } },
      });
      expect((await elsewhere(whoAmI, { 'mcp-session-id': id }, 'bob')).status).toBe(404);
    });
    await fc.assert(property, seeded(100));
  });

  it('that was damaged or made up is served or gets 404', async () => {
    const id = await issue('app');
    const damaged = fc
      .tuple(fc.nat(id.length), fc.nat(4), madeOf('.', 'A', '-', '=', '1'))
      .map(([at, cut, text]) => id.slice(0, at) + text + id.slice(at + cut));
    const field = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom('2025-11-25', '2026-07-28', 1, {}));
    const madeUp = fc
      .oneof(field, fc.array(field, { maxLength: 6 }))
      .map((facts) => id.replace(/[^.]*$/, Buffer.from(JSON.stringify(facts)).toString('base64url')));
    const property = fc.asyncProperty(fc.oneof(damaged, madeUp), async (given) => {
      const { status } = await post(whoAmI, { 'mcp-session-id': given });
      const keepsKey = given.startsWith(id.slice(0, id.lastIndexOf('.') + 1));
      expect(keepsKey ? [200, 404] : [404]).toContain(status);
    });
    await fc.assert(property, seeded(300));
  });
});

describe('the guard', () => {
  const post = handle({ allowedHosts: ['app.example'], allowedOrigins: ['https://app.example'] });
  const statusWith = async (headers: object): Promise<number> => (await post(legacy('ping'), headers)).status;
  const trusted = fc.constantFrom('localhost', '127.0.0.1', '[::1]', 'app.example');
  const port = fc.constantFrom('', ':80', ':3000');
  const lookalike = fc
    .tuple(trusted, fc.nat(7), port)
    .map(([name, form, port]) =>
      [
        `${name}.other.test${port}`,
        `other${name}${port}`,
        `${name}${port}@other.test`,
        `other.test${port}/${name}`,
        `other.test${port}#@${name}`,
        `other.test${port}\\@${name}`,
        `other.test${port}?@${name}`,
        `other.test${port}, ${name}`,
      ].at(form),
    );

  it('lets in the hosts that it trusts, and nothing that only looks like one', async () => {
    const property = fc.asyncProperty(trusted, port, lookalike, async (name, port, other) => {
      expect(await statusWith({ host: name.toUpperCase() + port })).toBe(200);
      expect(await statusWith({ host: other })).toBe(403);
      expect(await statusWith({ origin: `https://${other}` })).toBe(403);
    });
    await fc.assert(property, seeded(150));
  });

  it('refuses any other text as an origin or a host, and never fails', async () => {
    const text = fc.oneof(
      fc.string({ minLength: 1 }),
      madeOf('http:', '//', 'null', '[', ']', ':', '@', '%', 'x', '.'),
    );
    const property = fc.asyncProperty(text, async (given) => {
      expect(await statusWith({ origin: given })).toBe(403);
      expect(await statusWith({ host: given })).toBe(403);
    });
    await fc.assert(property, seeded(200));
  });
});

describe('a frame too large to parse unchecked', () => {
  const PADDING = ' '.repeat(256 * 1024);
  const text = madeOf('"', '\\', ',', '[', ']', '{', '}', 'a');
  const { value } = fc.letrec<{ value: unknown }>((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      text,
      fc.array(tie('value'), { maxLength: 4 }),
      fc.dictionary(text, tie('value'), { maxKeys: 3 }),
    ),
  }));

  it('is refused as text only if its value would be, and always if that is twice too large', () => {
    const property = fc.property(fc.array(value, { maxLength: 3 }), fc.nat(5), fc.nat(30), (frame, levels, values) => {
      const limits = { nesting: levels + 1, values };
      const isRefused = parseFrame(JSON.stringify(frame) + PADDING, limits) instanceof FrameError;
      if (!exceededLimit(frame, limits)) expect(isRefused).toBe(false);
      if (exceededLimit(frame, { ...limits, values: 2 * values + 1 })) expect(isRefused).toBe(true);
    });
    fc.assert(property, seeded(300));
  });

  it('is answered under its own id or none', () => {
    const id = fc.oneof(fc.integer(), text);
    const property = fc.property(id, fc.boolean(), value, (id, idComesFirst, inner) => {
      const rest = { method: 'm', params: { inner, id: 'other' } };
      const frame = JSON.stringify(idComesFirst ? { id, ...rest } : { ...rest, id });
      expect(/["\\]/.test(String(id)) ? [id, undefined] : [id]).toContain(refuseUnparsed('', frame, frame).id);
    });
    fc.assert(property, seeded());
  });

  it('gets its refusal even if its id is not JSON', () => {
    const property = fc.property(madeOf('0', '7', '-', '"', '\\', '\n', 'e'), (id) => {
      expect(refuseUnparsed('', `{"id":${id},`, '')).toBeInstanceOf(FrameError);
    });
    fc.assert(property, seeded(500));
  });
});

it('a cap on issues changes no verdict and no value, nor what the schema tells its author', () => {
  const list = z.union([z.array(z.string().min(1)), z.array(z.number()), z.record(z.string(), z.number())]);
  const schema = z.object({ list, lenient: z.array(z.number()).catch([]), lazy: z.lazy(() => z.array(list)) });
  const run = fc.tuple(fc.constantFrom('', 'a', 1), fc.nat(300)).map(([item, size]) => new Array(size).fill(item));
  const items = fc.array(run, { maxLength: 2 }).map((runs) => runs.flat());
  const collection = fc.oneof(
    items,
    items.map((each) => ({ ...each })),
  );
  const input = fc.record({ list: collection, lenient: items, lazy: fc.array(collection, { maxLength: 2 }) });
  const property = fc.property(input, (value) => {
    expect(runWireCapped(schema, value).value).toEqual(schema.safeParse(value).data);
  });
  fc.assert(property, seeded(100));

  const numbers = z.array(z.number());
  const words = new Array(5000).fill('a');
  expect(runWireCapped(numbers, words).issues).toHaveLength(100);
  expect(numbers.safeParse(words).error?.issues).toHaveLength(5000);
});
