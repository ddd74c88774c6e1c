import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { createGateway } from 'mcpwire/gateway';
import { openApi } from 'mcpwire/openapi';
import { testClient } from 'mcpwire/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { bodyOf, documentOf, recorder, serve, single } from './support.js';

const FILE = 'test/extensions/openapi/pets.yaml';
const TEXT = readFileSync(FILE, 'utf8');
const NAMES = ['listPets', 'addPet', 'removePet'];

function folderWith(files: Record<string, unknown>) {
  const folder = mkdtempSync(join(tmpdir(), 'mcpwire-openapi-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), JSON.stringify(content));
  return folder;
}

describe('a document', () => {
  test.each([
    ['a path', FILE],
    ['a file URL', pathToFileURL(FILE)],
    ['YAML text', TEXT],
    ['YAML whose lines end in CR', TEXT.replaceAll('\n', '\r')],
    ['JSON text', JSON.stringify(parse(TEXT))],
    ['an object', parse(TEXT)],
  ])('is read from %s', async (_kind, source) => {
    expect(await (await serve(source)).names()).toEqual(NAMES);
  });

  test('is read from a URL, which a relative server is resolved against', async () => {
    const servers = [{ url: '/{version}', variables: { version: { default: 'v2' } } }];
    const host = await recorder((response) => response.end(JSON.stringify(single('get', '/a', {}, { servers }))));
    await (await serve(`${host.url}/docs/json`, { baseUrl: undefined })).call();
    expect(host.seen.map(({ url }) => url)).toEqual(['/docs/json', '/v2/a']);
  });

  test('is fetched with credentials only from the origin of baseUrl', async () => {
    const host = await recorder((response) => response.end(TEXT));
    const headers = { authorization: 'Bearer own' };
    await openApi(host.url, { headers, baseUrl: 'https://pets.example.com' });
    await openApi(host.url, { headers, baseUrl: `${host.url}/v1` });
    expect(host.seen.map((each) => each.headers.authorization)).toEqual([undefined, 'Bearer own']);
  });

  test.each([
    ['missing.yaml', {}, /Cannot read .*missing.yaml: ENOENT/],
    ['a: 1\n  b: [\n', {}, /not valid JSON or YAML: .* line \d/],
    [{ mcpServers: {} }, {}, /is not OpenAPI 3 or Swagger 2/],
    [single('get', '/a'), {}, /Give a "baseUrl"/],
    [single('get', '/a', {}, { servers: [{ url: '/v2' }] }), {}, /Give a "baseUrl" that ends in \/v2/],
    [{ swagger: '2.0', basePath: '/v2', paths: { '/a': { get: {} } } }, {}, /Give a "baseUrl" that ends in \/v2/],
    [FILE, { exclude: { methods: ['DELET'] } }, /"exclude" has "DELET", which is not an HTTP method/],
    [FILE, { baseUrl: 'localhost:3000' }, /"baseUrl" must start with http/],
    [FILE, { exclude: { tag: ['admin'] } }, /"exclude" takes "tags"/],
    [FILE, { headers: { authorization: 'a\nb' } }, /invalid name or value for "authorization"/],
    [FILE, { customize: () => ({ name: 'same' }) }, /two tools with the name "same"/],
  ])('names the cause of a failure: %#', async (source, options, message) => {
    await expect(openApi(source, options)).rejects.toThrow(message);
  });

  test.each([
    [{ openapi: '3.1.0', servers: [{ url: '/' }, { url: 'https://b.example/v1' }] }, 'https://b.example/v1/a'],
    [{ openapi: '3.1.0', servers: [{ url: 'api.example.com/v1' }] }, 'https://api.example.com/v1/a'],
    [{ swagger: 2, host: 'api.example.com' }, 'https://api.example.com/a'],
    [{ swagger: '2.0', host: 'a.example', basePath: 'v1', schemes: ['http', 'https'] }, 'https://a.example/v1/a'],
  ])('names its server: %j', async (start, expected) => {
    const document = { ...start, paths: { '/a': { get: { operationId: 'run' } } } };
    const api = await serve(document, { baseUrl: undefined, fetch: async (url) => new Response(String(url)) });
    expect((await api.call()).content[0].text).toBe(expected);
  });

  test('warns of a tag or path in a filter that no operation has', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => undefined);
    onTestFinished(() => warn.mockRestore());
    await serve(single('get', '/a', { tags: ['admin'] }), { exclude: { tags: ['admin', 'admins'], paths: ['/*'] } });
    expect(warn.mock.calls).toEqual([
      [expect.stringMatching(/"admins" in the tags of "exclude" matches no operation/)],
    ]);
  });

  test('in Swagger 2 loses only a broken operation, stays unchanged, and may contain itself', async () => {
    const tree = { properties: { name: { type: 'string' } } };
    Object.assign(tree.properties, { parent: tree });
    const post = (operationId, parameter) => ({ post: { operationId, parameters: [parameter] } });
    const paths = { '/a': post('run', { name: 'tree', in: 'body', schema: tree }), '/b': post('bad', { name: 'x' }) };
    const document = { swagger: '2.0', paths };
    const before = structuredClone(document);
    const api = await serve(document);
    expect(await api.names()).toEqual(['run']);
    expect(api.errors).toEqual([expect.stringMatching(/POST \/b: .*"in"/)]);
    expect(String((await api.sent({ parent: { name: 'a' } })).body)).toBe('{"parent":{"name":"a"}}');
    expect(document).toEqual(before);
  });

  test('loses only its broken operations, which are reported', async () => {
    const api = await serve(
      documentOf({
        '/a': { get: { operationId: 'good' }, put: null, post: bodyOf('application/json', { $ref: '#/nowhere' }) },
        '/b': { get: { parameters: [null] } },
        '/c': { $ref: '#/paths/~1c' },
      }),
    );
    expect(await api.names()).toEqual(['good']);
    expect(api.errors).toHaveLength(4);
    expect(api.errors[1]).toMatch(/post_a.* POST \/a: \$ref "#\/nowhere" points at nothing/);
    await expect(api.call({}, 'post_a')).rejects.toThrow(/not found/);
  });

  test('is an upstream of a gateway, whose other upstreams outlive a missing one', async () => {
    const api = await recorder();
    const errors: Error[] = [];
    const pets = { openapi: FILE, baseUrl: api.url, deny: ['remove*'] };
    const onerror = (error: Error) => void errors.push(error);
    const client = await testClient(createGateway({ mcpServers: { pets, lost: { openapi: 'lost.yaml' } }, onerror }));
    onTestFinished(() => client.close());
    await client.callTool({ name: 'pets_listPets', arguments: { limit: '5' } });
    expect(api.seen[0].url).toBe('/pets?limit=5');
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(['pets_listPets', 'pets_addPet']);
    expect(errors[0].message).toMatch(/Upstream "lost": Cannot read/);
  });
});

describe('a reference to another document', () => {
  const referring = ($ref: string) => single('post', '/a', bodyOf('application/json', { $ref }));

  test('is followed only when allowed, from the place of the file that has it', async () => {
    const folder = folderWith({
      'api.json': referring('pet.json#/Pet'),
      'pet.json': { Pet: { properties: { tag: { $ref: '#/Tag' } } }, Tag: { $ref: 'tag.json' } },
      'tag.json': { type: 'string' },
    });
    const refused = await serve(join(folder, 'api.json'));
    expect(await refused.names()).toEqual([]);
    expect(refused.errors[0]).toMatch(/"externalRefs" does not allow/);
    const allowed = await serve(join(folder, 'api.json'), { externalRefs: true });
    expect((await allowed.schema()).properties).toEqual({ tag: { type: 'string' } });
  });

  test('goes to another origin only if a function allows it', async () => {
    const other = await recorder((response) => response.end('{"properties":{"a":{}}}'));
    expect(await (await serve(referring(other.url), { externalRefs: true })).names()).toEqual([]);
    expect(other.seen).toEqual([]);
    const api = await serve(referring(other.url), { externalRefs: ({ origin }) => origin === other.url });
    expect(await api.names()).toEqual(['run']);
  });

  test('never leads from the network to a file', async () => {
    const file = pathToFileURL(join(folderWith({ 'a.json': {} }), 'a.json'));
    const host = await recorder((response) => response.end(JSON.stringify(referring(file.href))));
    expect(await (await serve(host.url, { externalRefs: () => true })).names()).toEqual([]);
  });
});

describe('tools', () => {
  test('have unique, portable names', async () => {
    const ids = [
      'repos/get',
      'repos_get',
      'repos_get',
      '2fa.créer',
      undefined,
      `${'a'.repeat(80)}1`,
      `${'a'.repeat(80)}2`,
    ];
    const paths = ids.map((operationId, index) => [`/p${index}/{id}`, { get: { operationId } }]);
    const names = await (await serve(documentOf(Object.fromEntries(paths)))).names();
    expect(names.slice(0, 5)).toEqual(['repos_get_3', 'repos_get', 'repos_get_2', '_2fa_creer', 'get_p4_id']);
    expect(names.slice(5).map((name) => [name.length, name.at(-1)])).toEqual([
      [64, '1'],
      [64, '2'],
    ]);
  });

  test('take their title from the summary, and their annotations from the method', async () => {
    const [list, add, remove] = await (await serve(FILE)).tools();
    expect(list).toMatchObject({ title: "List the café's pets", annotations: { readOnlyHint: true } });
    expect(add.annotations).toEqual({ readOnlyHint: false });
    expect(remove).toMatchObject({ description: 'DELETE /pets/{id}', annotations: { destructiveHint: true } });
  });

  test.each([
    [{ include: { tags: ['pets'], methods: ['get'] } }, ['listPets']],
    [{ exclude: { paths: ['/pets/*'] } }, ['listPets', 'addPet']],
    [{ include: { tags: ['pets'] }, exclude: ({ method }) => method === 'GET' }, ['addPet']],
  ])('are filtered: %j', async (options, names) => {
    const api = await serve(FILE, options);
    expect(await api.names()).toEqual(names);
    await expect(api.call({ id: 1 }, 'removePet')).rejects.toThrow(/not found/);
  });

  test('are renamed and described anew', async () => {
    const api = await serve(FILE, { customize: ({ name, path }) => ({ name: `my_${name}`, description: path }) });
    expect((await api.tools())[0]).toMatchObject({ name: 'my_listPets', description: '/pets' });
    expect((await api.sent({}, 'my_listPets')).url).toBe('/pets');
  });
});

describe('schemas', () => {
  const withSchemas = (schemas: object) =>
    single('post', '/a', bodyOf('application/json', { $ref: '#/components/schemas/Root' }), {
      components: { schemas },
    });
  const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });

  test("lose OpenAPI's own keywords, and the malformed ones", async () => {
    const properties = {
      a: { type: 'number', minimum: '0', exclusiveMinimum: true, required: true, 'x-y': 1 },
      b: { type: 'string', enum: [1, 'x'], nullable: true, pattern: '(?i)x' },
      c: { ...ref('Id'), nullable: true },
      d: { ...ref('Id'), readOnly: true },
    };
    const api = await serve(withSchemas({ Root: { properties, required: ['a', 'd'] }, Id: { type: 'integer' } }));
    expect(await api.schema()).toEqual({
      type: 'object',
      properties: {
        a: { type: 'number', exclusiveMinimum: 0 },
        b: { type: ['string', 'null'], enum: ['1', 'x', null] },
        c: { anyOf: [{ type: 'integer' }, { type: 'null' }] },
      },
      required: ['a'],
      additionalProperties: false,
    });
    expect(String((await api.sent({ a: 1, b: null })).body)).toBe('{"a":1,"b":null}');
  });

  test('may extend a closed type with allOf', async () => {
    const Base = { type: 'object', properties: { a: { type: 'string' } }, additionalProperties: false };
    const item = { allOf: [ref('Base'), { properties: { b: { type: 'string' } } }] };
    const api = await serve(withSchemas({ Root: { properties: { item } }, Base }));
    expect(String((await api.sent({ item: { a: 'x', b: 'y' } })).body)).toBe('{"item":{"a":"x","b":"y"}}');
  });

  test.each(['reference', 'object'])('may recur by %s', async (how) => {
    const Root = { type: 'object', properties: { name: { type: 'string' }, children: { type: 'array', items: {} } } };
    Root.properties.children.items = how === 'object' ? Root : ref('Root');
    const api = await serve(withSchemas({ Root }));
    await api.sent({ children: [{ children: [{ name: 'leaf' }] }] });
    await expect(api.sent({ children: [{ children: [{ name: {} }] }] })).rejects.toThrow(/name/);
  });

  test('stay small where every type leads to many others', async () => {
    const type = (at: number) => ({
      type: 'object',
      properties: { left: ref(`T${(2 * at + 1) % 5000}`), right: ref(`T${(2 * at + 2) % 5000}`) },
    });
    const types = Array.from({ length: 5000 }, (_, at) => [`T${at}`, type(at)]);
    const api = await serve(withSchemas({ Root: type(0), ...Object.fromEntries(types) }));
    expect(JSON.stringify(await api.schema()).length).toBeLessThan(40_000);
    await expect(api.sent({ left: { right: 1 } })).rejects.toThrow(/right/);
  });
});
