// Reads an operation's inputs from the document: its path template, parameters and request body.
import { memoize } from '../../../util/memo.js';
import type { Serialization } from '../http/styles.js';
import { type ApiDocument, type DocumentNode, recordOf, textOf } from './document.js';
import type { Operation } from './operations.js';

const LOCATIONS = ['path', 'query', 'header', 'cookie'] as const;
export const JSON_TYPE = /^[^;]*[/+]json\s*(?:;|$)/i;
export const TEXT_TYPE = /^text\/|^[^;]*[/+-](?:json|ndjson|jsonl|xml|yaml|javascript|graphql|sql)\s*(?:;|$)/i;
export const PATH_VARIABLE = /\{([^{}]+)\}/g;

/** The kinds of body by media type, the easiest for a model first. */
const BODY_KINDS = [
  ['json', /^application\/json\s*(?:;|$)/i],
  ['json', JSON_TYPE],
  ['form', /^application\/x-www-form-urlencoded/i],
  ['multipart', /^multipart\/form-data/i],
  ['text', TEXT_TYPE],
  ['binary', /^/],
] as const;

export interface Parameter extends Serialization {
  name: string;
  in: (typeof LOCATIONS)[number];
  required: boolean;
  description?: string | undefined;
  schema: unknown;
}

export interface Body {
  kind: (typeof BODY_KINDS)[number][0];
  mediaType: string;
  /** Undefined if the document does not say. */
  required: unknown;
  description: string | undefined;
  schema: unknown;
  /** How each field of a form is written. */
  encoding: DocumentNode;
}

export interface Inputs {
  /** The path, and any query that the document writes into it. */
  template: string;
  /** In the order of path, query, header and cookie. */
  parameters: Parameter[];
  body: Body | undefined;
  responses: DocumentNode;
}

export function readInputs(document: ApiDocument, { info, node, pathItem }: Operation): Inputs {
  if (info.method === 'TRACE') throw new TypeError('a TRACE request cannot be sent');
  const operation = document.operationOf(pathItem, node);
  const parameters = (operation.parameters as DocumentNode[]).map(parameterOf);

  // Drop any fragment: some documents add one to tell apart operations on the same path.
  const template = info.path.replace(/#.*/, '').replace(/^\/?/, '/');
  const variables = new Set(template.match(PATH_VARIABLE));
  const inPath = [...variables].map((variable): Parameter => {
    const name = variable.slice(1, -1);
    const found = parameters.find((each) => each.in === 'path' && each.name === name);
    return found ?? { name, in: 'path', schema: { type: 'string' }, required: true };
  });

  let body = bodyOf(document, operation.requestBody);
  if (body && (info.method === 'GET' || info.method === 'HEAD')) {
    if (body.required === true) throw new TypeError(`it needs a body, which a ${info.method} request cannot have`);
    body = undefined;
  }
  const others = parameters
    .filter((each) => each.in !== 'path')
    .sort((a, b) => LOCATIONS.indexOf(a.in) - LOCATIONS.indexOf(b.in));
  return { template, parameters: [...inPath, ...others], body, responses: recordOf(operation.responses) };
}

/** Parses a parameter object. Memoized, since many operations share one. */
const parameterOf = /* @__PURE__ */ memoize((node: DocumentNode): Parameter => {
  const name = textOf(node.name);
  const location = LOCATIONS.find((each) => each === textOf(node.in)?.toLowerCase());
  if (!name || !location)
    throw new TypeError(
      `the parameter "${name ?? ''}" needs a "name", and an "in" that is one of ${LOCATIONS.join(', ')}`,
    );
  const [mediaType = '', media] = Object.entries(recordOf(node.content))[0] ?? [];
  return {
    name,
    in: location,
    required: location === 'path' || String(node.required) === 'true',
    description: textOf(node.description),
    // Fall back to the parameter itself: some documents put schema keywords directly on it, as Swagger 2 did.
    schema: node.schema ?? (media ? recordOf(media).schema : node),
    style: node.style,
    explode: node.explode,
    allowReserved: node.allowReserved,
    isJson: JSON_TYPE.test(mediaType),
  };
});

function bodyOf(document: ApiDocument, requestBody: unknown): Body | undefined {
  const { content, required, description } = document.resolve(requestBody);
  const offers = Object.entries(recordOf(content)).map(([type, media]) => {
    const { schema, encoding } = recordOf(media);
    const isFile = type.includes('*') && isBinary(document.resolve(schema));
    const concrete = isFile ? 'application/octet-stream' : type.startsWith('text/') ? 'text/plain' : 'application/json';
    return { mediaType: type.includes('*') ? concrete : type, schema, encoding: recordOf(encoding) };
  });
  for (const [kind, pattern] of BODY_KINDS) {
    const offer = offers.find(({ mediaType }) => pattern.test(mediaType));
    if (offer) return { kind, ...offer, required, description: textOf(description) };
  }
  return undefined;
}

/** Whether a schema stands for raw bytes, as each version writes that. */
export function isBinary({ type, format, contentMediaType, contentEncoding }: DocumentNode): boolean {
  return type === 'file' || format === 'binary' || (contentMediaType !== undefined && contentEncoding === undefined);
}

/** Builds the `Accept` header: the operation's JSON type if it has one, and any other type at a lower priority. */
export function acceptOf(responses: DocumentNode): string {
  const types = Object.entries(responses)
    .flatMap(([status, response]) => (status.startsWith('2') ? Object.keys(recordOf(recordOf(response).content)) : []))
    .filter((type) => /^[\w.+-]+\/[ -~]+$/.test(type));
  return `${types.find((type) => JSON_TYPE.test(type)) ?? types[0] ?? 'application/json'}, */*;q=0.8`;
}
