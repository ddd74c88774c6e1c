import { isRecord } from '../../util/record.js';
import type { JsonSchema } from '../types.js';
import { resolvePointer } from './pointers.js';
import { forEachSubschema } from './walk.js';

const DEEPEST = 64;
const ROOT_URI = 'mcp://schema/root';

/** Resolves references within one document. Nothing is ever fetched. */
export class References {
  readonly #root: JsonSchema;
  readonly #byUri = new Map<string, JsonSchema>();
  readonly #bases = new Map<JsonSchema, string>();
  /** Subschemas by dynamic anchor. `$recursiveAnchor` counts as the anchor with no name. */
  readonly #dynamic = new Map<string, JsonSchema[]>();

  constructor(root: JsonSchema) {
    this.#root = root;
    this.#byUri.set(ROOT_URI, root);
    this.#index(root, ROOT_URI, 0);
  }

  /** The subschema that a reference keyword of `schema` leads to. Throws if the document has none such. */
  resolve(schema: JsonSchema, keyword: string): JsonSchema | boolean {
    const reference = String(schema[keyword]);
    const [uri, fragment] = split(reference, this.#bases.get(schema) ?? this.#bases.get(this.#root));
    const resource = this.#byUri.get(uri);
    const target = resource && (this.#byUri.get(uri + fragment) ?? resolvePointer(resource, fragment));
    if (typeof target === 'boolean') return target;
    if (isRecord(target)) return keyword === '$ref' ? target : this.#outermost(target, fragment.slice(1));
    const cause = resource ? 'points at nothing' : 'is outside the schema, and is never fetched';
    throw new TypeError(`Invalid JSON Schema: ${keyword} "${reference.slice(0, 200)}" ${cause}`);
  }

  /** Resolves a dynamic reference statically, which works if its anchor is unique or belongs to the root resource. */
  #outermost(target: JsonSchema, anchor: string): JsonSchema {
    const rivals = this.#dynamic.get(anchor) ?? [];
    if (rivals.length === 1 || !rivals.includes(target)) return target;
    const atRoot = rivals.find((rival) => this.#bases.get(rival) === this.#bases.get(this.#root));
    if (atRoot) return atRoot;
    throw new TypeError('A JSON Schema with one dynamic anchor in several embedded resources is not supported');
  }

  #index(schema: JsonSchema, outerBase: string, depth: number): void {
    if (depth > DEEPEST) throw new RangeError(`The JSON Schema is nested more than ${DEEPEST} levels deep`);
    const [base, fragment] = typeof schema.$id === 'string' ? split(schema.$id, outerBase) : [outerBase];
    if (fragment !== undefined) this.#byUri.set(base + fragment, schema);
    for (const anchor of [schema.$anchor, schema.$dynamicAnchor]) {
      if (typeof anchor === 'string') this.#byUri.set(`${base}#${anchor}`, schema);
    }
    const dynamic = schema.$recursiveAnchor === true ? '' : schema.$dynamicAnchor;
    if (typeof dynamic === 'string') {
      const rivals = this.#dynamic.get(dynamic) ?? [];
      rivals.push(schema);
      this.#dynamic.set(dynamic, rivals);
    }
    this.#bases.set(schema, base);
    forEachSubschema(schema, (child) => this.#index(child, base, depth + 1));
  }
}

/** The absolute URI without its fragment, and the fragment. */
function split(reference: string, base: string | undefined): [uri: string, fragment: string] {
  if (!URL.canParse(reference, base)) return [reference, ''];
  const { href, hash } = new URL(reference, base);
  return [href.replace(/#.*/, ''), hash];
}
