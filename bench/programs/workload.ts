// What every server offers. The schemas are built once, outside any factory. Handlers are async, as real ones are.
import * as z from 'zod';

export interface Settings {
  /** The interface that the server is reached through. */
  face: 'http' | 'bun' | 'stdio' | 'fetch' | 'message' | 'express' | 'hono' | 'fastify' | 'websocket';
  tools: number;
  schemas: 'zod' | 'valibot' | 'json';
  /** With any, the server also has a fixed resource, a prompt and a tool that reports progress. */
  templates: number;
  /** Builds a server for each request, which the official SDK requires. */
  factory: boolean;
  /** Joins a framework with `mountMcp`, which the official SDK lacks, in place of a route. */
  mounted: boolean;
  /** A factory builds its schemas anew too. */
  rebuildsSchemas: boolean;
  /** With any, each tool returns an image whose base64 is this long. */
  imageBytes: number;
}

export const settings: Settings = {
  face: 'http',
  tools: 20,
  schemas: 'zod',
  templates: 0,
  factory: false,
  mounted: false,
  rebuildsSchemas: false,
  imageBytes: 0,
  ...JSON.parse(process.argv[2] ?? '{}'),
};

export const INFO = { name: 'bench', version: '1.0.0' };
export const README_URI = 'docs://site/readme';

export const searchSchema = () =>
  z.object({
    query: z.string().describe('What to look for'),
    limit: z.number().int().min(1).max(100).optional(),
    tags: z.array(z.string()).optional(),
  });

export const topicSchema = z.object({ topic: z.string() });

export const tools = Array.from({ length: settings.tools }, (_, index) => ({
  name: `search_${index}`,
  description: `Searches collection ${index}`,
  schema: searchSchema(),
}));

export const templates = Array.from({ length: settings.templates }, (_, index) => ({
  name: `table_${index}`,
  pattern: `db://tables/t${index}/{id}`,
}));

type Block = { type: 'text'; text: string } | { type: 'image'; data: string; mimeType: string };

const image = Buffer.alloc(settings.imageBytes * 0.75, 'pixels').toString('base64');

export async function search({ query }: { query: string }): Promise<{ content: Block[] }> {
  if (image) return { content: [{ type: 'image', data: image, mimeType: 'image/png' }] };
  return { content: [{ type: 'text', text: query }] };
}

export async function read(uri: URL | string): Promise<{ contents: { uri: string; text: string }[] }> {
  return { contents: [{ uri: String(uri), text: `Text of ${uri}` }] };
}

export async function explain({ topic }: { topic: string }): Promise<{
  messages: { role: 'user'; content: { type: 'text'; text: string } }[];
}> {
  return { messages: [{ role: 'user', content: { type: 'text', text: `Explain ${topic}` } }] };
}
