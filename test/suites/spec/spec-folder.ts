import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const REVISIONS = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25', '2026-07-28'];

export type Example = { type: string; name: string; value: unknown };

function specPath(...parts: string[]): string {
  const folder = process.env.MCP_SPEC_DIR;
  if (!folder)
    throw new Error("Set MCP_SPEC_DIR to the specification's schema folder, which holds <revision>/schema.json");
  return join(folder, ...parts);
}

/** The JSON Schema of one revision, and its named types. */
export function readSchema(revision: string): { document: object; types: Record<string, object> } {
  const document = JSON.parse(readFileSync(specPath(revision, 'schema.json'), 'utf8'));
  return { document, types: document.$defs ?? document.definitions };
}

/** Every `<revision>/examples/<type>/<name>.json`. */
export function readExamples(): Example[] {
  const folders = REVISIONS.map((revision) => specPath(revision, 'examples')).filter(existsSync);
  if (folders.length === 0) throw new Error(`No examples in ${specPath()}`);
  return folders.flatMap((folder) =>
    readdirSync(folder).flatMap((type) =>
      readdirSync(join(folder, type)).map((name) => ({
        type,
        name,
        value: JSON.parse(readFileSync(join(folder, type, name), 'utf8')),
      })),
    ),
  );
}
