import { resolvePointer } from '../../../schema/json/pointers.js';
import { listOf } from '../../../schema/json/walk.js';
import { isRecord } from '../../../util/record.js';

/** A longer chain of references is treated as a loop. */
const MAX_HOPS = 100;

/** An object of a document. Nothing has validated it, so each field is checked where it is read. */
export type DocumentNode = Record<string, unknown>;

export function recordOf(value: unknown): DocumentNode {
  return isRecord(value) ? value : {};
}

export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' ? String(value).trim() || undefined : undefined;
}

/** A parsed OpenAPI 3 document, with those that it refers to. References are followed on demand. */
export class ApiDocument {
  readonly root: DocumentNode;
  readonly url: URL | undefined;
  readonly #others: ReadonlyMap<string, unknown>;
  readonly #targets = new Map<string, unknown>();

  constructor(root: DocumentNode, url: URL | undefined, others: ReadonlyMap<string, unknown>) {
    this.root = root;
    this.url = url;
    this.#others = others;
  }

  /** Where the document is served, which is the base of a relative server URL. */
  get networkUrl(): URL | undefined {
    return this.url?.protocol === 'file:' ? undefined : this.url;
  }

  get securitySchemes(): DocumentNode {
    return recordOf(recordOf(this.root.components).securitySchemes);
  }

  /** An operation's servers replace those of its path, which replace those of the document. */
  serversOf(pathItem: DocumentNode, node: DocumentNode): unknown[] {
    return [node, pathItem, this.root].map(({ servers }) => listOf(servers)).find(({ length }) => length > 0) ?? [];
  }

  /** An operation with its parameters resolved, including those of its path that it does not replace. */
  operationOf(pathItem: DocumentNode, node: DocumentNode): DocumentNode {
    const parameters = new Map<string, DocumentNode>();
    for (const written of listOf(pathItem.parameters).concat(listOf(node.parameters))) {
      const parameter = this.resolve(written);
      parameters.set(`${parameter.in}:${parameter.name}`, parameter);
    }
    return { parameters: [...parameters.values()], requestBody: node.requestBody, responses: node.responses };
  }

  /** What a reference points at. Throws if that is missing or was not allowed. */
  target(reference: string): unknown {
    if (!this.#targets.has(reference)) this.#targets.set(reference, this.#find(reference));
    return this.#targets.get(reference);
  }

  #find(reference: string): unknown {
    const [address = '', pointer = ''] = reference.split('#');
    const href = address && URL.canParse(address, this.url) ? new URL(address, this.url).href : address;
    const isOwn = !href || href === this.url?.href;
    if (!isOwn && !this.#others.has(href)) {
      throw new Error(`$ref "${reference}" is in another document, which "externalRefs" does not allow`);
    }
    const document = isOwn ? this.root : this.#others.get(href);
    if (document instanceof Error) throw document;
    const target = resolvePointer(recordOf(document), `#${pointer}`);
    if (target === undefined) throw new Error(`$ref "${reference}" points at nothing`);
    return target;
  }

  /** An object with its references followed. Fields beside a reference replace those of its target. */
  resolve(value: unknown): DocumentNode {
    let node = recordOf(value);
    for (let hops = 0; typeof node.$ref === 'string'; hops++) {
      if (hops === MAX_HOPS) throw new Error(`$ref "${node.$ref}" leads back to itself`);
      const target = recordOf(this.target(node.$ref));
      node = Object.keys(node).length > 1 ? { ...target, ...node, $ref: target.$ref } : target;
    }
    return node;
  }
}
