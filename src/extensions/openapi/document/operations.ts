// Finds a document's operations, and names and filters them. It reads no schema, so it is quick for any document.
import { toError } from '../../../protocol/errors.js';
import { isRecord } from '../../../util/record.js';
import { portableName, uniqueName } from '../names.js';
import type { OperationFilter, OperationInfo } from '../options.js';
import { type ApiDocument, type DocumentNode, recordOf, textOf } from './document.js';

const METHODS = ['get', 'put', 'post', 'delete', 'patch', 'head', 'options', 'trace'];

export interface Operation {
  info: OperationInfo;
  node: DocumentNode;
  pathItem: DocumentNode;
  /** Set if the operation cannot be read at all. */
  error?: Error;
}

/** Lists every operation under a unique name. This runs before filtering, so that a filter never changes a name. */
export function listOperations(document: ApiDocument): Operation[] {
  const paths = Object.entries(recordOf(document.root.paths)).filter(([path]) => !path.startsWith('x-'));
  const operations = paths.flatMap(([path, item]) => operationsAt(document, path, item));
  const taken = new Set<string>();
  const isExact = ({ info }: Operation): number => Number(info.name === info.operationId);
  for (const { info } of operations.toSorted((a, b) => isExact(b) - isExact(a))) {
    info.name = uniqueName(info.name, taken);
  }
  return operations;
}

function operationsAt(document: ApiDocument, path: string, item: unknown): Operation[] {
  const describe = (method: string, read: () => [pathItem: DocumentNode, node: DocumentNode]): Operation => {
    try {
      const [pathItem, node] = read();
      return { info: infoOf(method, path, node, pathItem), node, pathItem };
    } catch (error) {
      return { info: infoOf(method, path, {}, {}), node: {}, pathItem: {}, error: toError(error) };
    }
  };
  const whole = describe('', () => [document.resolve(item), {}]);
  if (whole.error) return [whole];
  const { pathItem } = whole;
  const methods = Object.keys(pathItem).filter((key) => METHODS.includes(key.toLowerCase()));
  return methods.map((method) =>
    describe(method, () => {
      if (!isRecord(pathItem[method])) throw new TypeError('the operation is not an object');
      return [pathItem, document.resolve(pathItem[method])];
    }),
  );
}

function infoOf(method: string, path: string, node: DocumentNode, pathItem: DocumentNode): OperationInfo {
  const operationId = textOf(node.operationId);
  const name = portableName(operationId ?? '') || portableName(`${method.toLowerCase()} ${path}`) || 'operation';
  return {
    // Some models take no name that starts with a digit or a hyphen.
    name: portableName(name.replace(/^(?=[\d-])/, '_')),
    operationId,
    method: method.toUpperCase(),
    path,
    tags: [node.tags].flat().flatMap((tag) => textOf(tag) ?? []),
    summary: textOf(node.summary ?? pathItem.summary),
    description: textOf(node.description ?? pathItem.description),
    deprecated: node.deprecated === true,
  };
}

/** Compiles a filter to a predicate. Throws on a malformed one, which could expose what it was meant to hide. */
export function matcherOf(option: string, filter: OperationFilter): (operation: OperationInfo) => boolean {
  if (typeof filter === 'function') return filter;
  const isList = ([key, list]: [string, unknown]): boolean =>
    ['tags', 'methods', 'paths'].includes(key) &&
    (list === undefined || (Array.isArray(list) && list.every((each) => typeof each === 'string')));
  if (!isRecord(filter) || !Object.entries(filter).every(isList)) {
    throw new TypeError(`"${option}" takes "tags", "methods" and "paths", each a list of text`);
  }
  const { tags, methods, paths } = filter;
  const unknown = methods?.find((method) => !METHODS.includes(method.toLowerCase()));
  if (unknown !== undefined) throw new TypeError(`"${option}" has "${unknown}", which is not an HTTP method`);
  if (!(tags || methods || paths)) return () => option === 'include';
  const patterns = paths?.map((path) => new RegExp(`^${path.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*')}$`));
  const isIn = (list: readonly string[] | undefined, values: string[]): boolean =>
    !list || list.some((wanted) => values.some((value) => value.toLowerCase() === wanted.toLowerCase()));
  return (operation) =>
    isIn(tags, operation.tags) &&
    isIn(methods, [operation.method]) &&
    (!patterns || patterns.some((pattern) => pattern.test(operation.path)));
}

/** Warns of a tag or path that matches no operation. It may be a typo, or the API may just have dropped it. */
export function warnOfUnmatched(option: string, filter: OperationFilter | undefined, operations: Operation[]): void {
  if (!filter || typeof filter === 'function') return;
  for (const key of ['tags', 'paths'] as const) {
    for (const value of filter[key] ?? []) {
      const matches = matcherOf(option, { [key]: [value] });
      if (operations.some(({ info }) => matches(info))) continue;
      console.warn(
        `mcpwire: ${JSON.stringify(value)} in the ${key} of "${option}" matches no operation of the document.`,
      );
    }
  }
}
