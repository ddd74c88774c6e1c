/** Rewrites the v1 calls whose arguments changed, and finds the handlers that they register. */

import type { NodePath } from '@babel/traverse';
import type { Handler } from '../analysis/context-flow.js';
import { annotationOf, objectOf, parameterOf, unwrap } from '../analysis/expressions.js';
import type { ProjectIndex } from '../analysis/project-index.js';
import { CALLS, child, childNamed, children, is, nameOf, stringOf } from '../analysis/syntax.js';
import { member, trace, v1Name } from '../analysis/trace.js';
import { METHODS, TASKS_REMEDY } from '../names.js';
import { manual, review } from '../report.js';
import { contains, endOf, type Source, sourceOf, startOf } from '../source.js';

type Role = 'description' | 'schema' | 'annotations';

/** A rewritten `.tool()`, `.prompt()` or `.resource()`, with what each of its arguments was. */
export interface Shorthand {
  method: string;
  keys: string[];
}

export const REGISTER = new Map([
  ['tool', 'registerTool'],
  ['prompt', 'registerPrompt'],
  ['resource', 'registerResource'],
]);
const ROLE_BY_NAME: [RegExp, Role][] = [
  [/desc(ription)?$/i, 'description'],
  [/(annotations|hints)$/i, 'annotations'],
  [/(schema|shape|params|parameters|args|input)$/i, 'schema'],
];
const STANDARD_HINT = /^(readOnly|destructive|idempotent|openWorld)Hint$/;
const ANNOTATION = /^(title|\w+Hint)$/;

/** Rewrites a file's registrations, and returns their handlers. Rewritten shorthands are added to `shorthands`. */
export function rewriteRegistrations(source: Source, projectIndex: ProjectIndex, shorthands: Shorthand[]): Handler[] {
  const handlers: Handler[] = [];
  const add = (expression: NodePath | undefined, index: number | undefined): void => {
    if (expression) handlers.push({ expression, index });
  };
  for (const call of source.all(...CALLS)) {
    const callee = unwrap(child(call, 'callee') ?? call);
    const method = nameOf(callee) ?? '';
    const args = children(call, 'arguments');
    if (method === 'callTool') rewriteCallTool(call, projectIndex);
    else if (/^registerApp(Tool|Resource)$/.test(method)) add(args.at(-1), contextIndex(args.slice(1)));
    else if (method === 'update' && is(args[0], 'ObjectExpression')) {
      const isHandle = /\.(register)?(tool|prompt|resource)\(/i.test(source.text);
      add(isHandle ? propertyOf(args[0], 'callback') : undefined, undefined);
    } else if (/^set(Request|Notification)Handler$/.test(method) && args.length === 2) {
      if (rewriteHandlerKey(call, projectIndex) && method === 'setRequestHandler') add(args[1], 1);
    } else if (/^(register(Tool|Prompt|Resource)|tool|prompt|resource)$/.test(method) && args.length > 0) {
      const kind = projectIndex.kindOfReceiver(callee);
      if (kind === 'McpServer' && REGISTER.has(method))
        handlers.push(...rewriteShorthand(call, callee, method, shorthands));
      else if (kind !== 'other' && !REGISTER.has(method) && args.length > 2) {
        add(args.at(-1), contextIndex(args));
        if (method !== 'registerResource') castUncorrelated(propertyOf(args[1], 'inputSchema') ?? args[1], args[2]);
      } else if (!kind && REGISTER.has(method) && args.length > 1 && trace(args.at(-1)).path?.isFunction()) {
        source.note(call, manual(`Cannot tell if .${method}() is called on an McpServer.`, shorthandRemedy(method)));
      }
    }
  }
  for (const creation of source.all('NewExpression')) {
    const name = v1Name(trace(child(creation, 'callee')));
    if (name === 'ResourceTemplate') add(propertyOf(trace(child(creation, 'arguments.1')).path, 'list'), 0);
    else if (name === 'McpServer' || name === 'Server' || name === 'Client') dropStrayCapabilities(creation);
  }
  for (const assignment of source.assignments.get('fallbackRequestHandler') ?? []) add(child(assignment, 'right'), 1);
  return handlers;
}

/** Removes `capabilities` from beside `name`, where v1 ignored it and where it no longer compiles. */
function dropStrayCapabilities(creation: NodePath): void {
  const properties = children(child(creation, 'arguments.0'), 'properties');
  const stray = properties.find((each) => nameOf(each) === 'capabilities');
  if (!stray || !is(child(stray, 'value'), 'ObjectExpression')) return;
  const source = sourceOf(creation);
  source.removeItems(properties, [stray]);
  const remedy = 'To declare them, pass { capabilities } as the second argument.';
  source.note(stray, review('`capabilities` beside `name` had no effect, and was removed.', remedy));
}

/** Casts the callback in a loop over tools, where TypeScript cannot correlate `tool.schema` with `tool.run`. */
function castUncorrelated(schema: NodePath | undefined, callback: NodePath | undefined): void {
  if (!schema || !callback || !sourceOf(callback).isTypeScript) return;
  const [first, second] = [schema, callback].map((start) => {
    let path = start;
    while (objectOf(path)) path = objectOf(path) as NodePath;
    return path.isIdentifier() ? path.scope.getBinding(path.node.name)?.path : undefined;
  });
  const isItem =
    first?.parentPath?.key === 'left' || nameOf(child(first?.parentPath?.parentPath, 'callee')) === 'forEach';
  if (first === second && isItem && !annotationOf(first)) sourceOf(callback).wrap(callback.node, '', ' as never');
}

export function shorthandRemedy(method: string): string {
  return `An McpServer has ${REGISTER.get(method)}(name, { ... }, callback) in its place.`;
}

function propertyOf(object: NodePath | undefined, key: string): NodePath | undefined {
  const property = childNamed(object, 'properties', key);
  const value = child(property, 'value') ?? property;
  return nameOf(value) === 'undefined' ? undefined : value;
}

/** The index of the context among the parameters of a `register...` call's callback. */
function contextIndex([, second, ...rest]: NodePath[]): number | undefined {
  if (rest.length === 2) return resourceContextIndex(second);
  const config = trace(second).path;
  if (!is(config, 'ObjectExpression')) return undefined;
  if (propertyOf(config, 'inputSchema') ?? propertyOf(config, 'argsSchema')) return 1;
  return children(config, 'properties').some((each) => is(each, 'SpreadElement')) ? undefined : 0;
}

function resourceContextIndex(address: NodePath | undefined): number | undefined {
  const { path } = trace(address);
  return is(path, 'NewExpression') ? 2 : is(path, 'StringLiteral', 'TemplateLiteral') ? 1 : undefined;
}

function rewriteHandlerKey(call: NodePath, projectIndex: ProjectIndex): boolean {
  const source = sourceOf(call);
  const key = child(call, 'arguments.0') as NodePath;
  const kind = projectIndex.kindOf(child(call, 'callee.object'));
  const origin = trace(key);
  if (kind === 'other') return false;
  if (stringOf(origin.path) !== undefined) return true;
  const name = v1Name(origin) ?? (origin.path ? '' : (nameOf(unwrap(key)) ?? ''));
  if (Object.hasOwn(METHODS, name)) source.replace(key.node, source.quote(METHODS[name] ?? ''));
  else if (kind || origin.module || /Schema$/.test(nameOf(key) ?? '')) {
    const custom = "Pass the method's name; for a method of your own, ('name', { params }, (params, ctx) => ...).";
    source.note(key, manual('This handler is keyed by a schema.', name.includes('Task') ? TASKS_REMEDY : custom));
  } else return false;
  return true;
}

/** Removes the middle argument of `callTool(params, Schema, options)`. */
function rewriteCallTool(call: NodePath, projectIndex: ProjectIndex): void {
  const args = children(call, 'arguments');
  const [params, schema, options] = args;
  const kind = projectIndex.kindOfReceiver(child(call, 'callee'));
  if (!schema || kind === 'other') return;
  const isAbsent = nameOf(schema) === 'undefined' || is(schema, 'UnaryExpression');
  const isStandard = /CallToolResultSchema$/.test(v1Name(trace(schema)) ?? nameOf(unwrap(schema)) ?? '');
  const isClient = kind === 'Client' || Boolean(member(trace(params), 'name').path);
  if (isStandard || (isAbsent && isClient)) sourceOf(call).removeItems(args, [schema]);
  else if (isClient ? options || /schema/i.test(sourceOf(call).textOf(schema.node)) : isAbsent && options) {
    const remedy = "A Client's callTool takes (params, options). For a schema of your own, use request(req, schema).";
    sourceOf(call).note(schema, manual('callTool no longer takes a result schema.', remedy));
  }
}

/** Turns `.tool()`, `.prompt()` or `.resource()` into its `register...` form. */
function rewriteShorthand(call: NodePath, callee: NodePath, method: string, shorthands: Shorthand[]): Handler[] {
  const source = sourceOf(call);
  const args = children(call, 'arguments');
  const middle = args.slice(method === 'resource' ? 2 : 1, -1);
  const callback = args.at(-1) as NodePath;
  const roles = method === 'resource' ? [] : rolesOf(middle, callback, method);
  if (!roles || args.length < 2 || args.some((each) => is(each, 'SpreadElement'))) {
    source.note(call, manual(`Cannot tell which form of .${method}() this is.`, shorthandRemedy(method)));
    return is(callback, 'SpreadElement') ? [] : [{ expression: callback, index: undefined }];
  }
  source.renameKey(callee, REGISTER.get(method) ?? '');
  // Drop the type argument, which means something else to the new methods.
  const typeArguments = child(call, 'typeParameters');
  if (typeArguments) source.replace(typeArguments.node, '');
  const schemaKey = method === 'tool' ? 'inputSchema' : 'argsSchema';
  const keys = roles.map((role) => (role === 'schema' ? schemaKey : role));
  if (method !== 'resource') shorthands.push({ method, keys: ['name', ...keys, 'callback'] });
  castUncorrelated(middle[roles.indexOf('schema')], callback);
  if (middle.length === 0) {
    source.edits.appendLeft(startOf(callback.node), `{}${source.separatorAt(callback.node)}`);
  } else if (method !== 'resource') mergeIntoObject(source, middle, keys);
  const index = method === 'resource' ? resourceContextIndex(args[1]) : Number(roles.includes('schema'));
  return [{ expression: callback, index }];
}

/** The one overload that fits what is known of the arguments between the name and the callback. */
function rolesOf(middle: NodePath[], callback: NodePath, method: string): Role[] | undefined {
  const overloads: Role[][] = [[], ['description'], ['schema'], ['description', 'schema']];
  if (method === 'tool') overloads.push(...overloads.map((roles): Role[] => [...roles, 'annotations']));
  const sized = overloads.filter((roles) => roles.length === middle.length);
  if (sized.length === 1) return sized[0];
  const known = middle.map(roleOf);
  const { path: fn } = trace(callback);
  const first = parameterOf(fn, 0);
  const takesArguments = parameterOf(fn, 1) || /^_?(args|params|input)$/.test(nameOf(first) ?? '');
  const fitting = sized.filter((roles) => roles.every((role, index) => (known[index] ?? role) === role));
  const left = fitting.length > 1 && takesArguments ? fitting.filter((roles) => roles.includes('schema')) : fitting;
  return left.length === 1 ? left[0] : undefined;
}

function roleOf(argument: NodePath): Role | 'invalid' | undefined {
  const { path } = trace(argument);
  const called = is(path, ...CALLS) ? nameOf(child(path, 'callee')) : undefined;
  const isText =
    is(path, 'StringLiteral', 'TemplateLiteral', 'TaggedTemplateExpression', 'BinaryExpression') ||
    is(annotationOf(path), 'TSStringKeyword');
  if (isText || called === 'join' || called === 'trim') return 'description';
  if (is(path, 'ConditionalExpression')) return roleOf(child(path, 'consequent') as NodePath);
  // v1 took neither a whole Zod object nor JSON Schema here, so there is no meaning to keep.
  if (called === 'object') return 'invalid';
  if (!is(path, 'ObjectExpression')) {
    return ROLE_BY_NAME.find(([pattern]) => pattern.test(called ?? nameOf(unwrap(argument)) ?? ''))?.[1];
  }
  const properties = children(path, 'properties');
  const plain = properties.filter((each) => !is(each, 'SpreadElement'));
  if (plain.length === 0) return properties[0] ? roleOf(child(properties[0], 'argument') as NodePath) : 'schema';
  const values = plain.map((each) => trace(child(each, 'value')).path);
  const hasLiteral = values.some((value) => value?.isLiteral());
  if (!plain.every((each) => ANNOTATION.test(nameOf(each) ?? ''))) return hasLiteral ? 'invalid' : 'schema';
  if (hasLiteral || plain.some((each) => STANDARD_HINT.test(nameOf(each) ?? ''))) return 'annotations';
  return values.some((value) => is(value, ...CALLS)) ? 'schema' : undefined;
}

/** Turns adjacent arguments into one object literal with these keys, in place. */
function mergeIntoObject(source: Source, values: NodePath[], keys: string[]): void {
  for (const [index, value] of values.entries()) {
    if (!value.isIdentifier({ name: keys[index] })) source.wrap(value.node, `${keys[index]}: `, '');
  }
  const range = { start: values[0]?.node.start, end: values.at(-1)?.node.end };
  const indent = source.indentOf(range);
  const lineBreaks = [...source.textOf(range).matchAll(/\n(?![\r\n])/g)];
  if (indent === undefined || lineBreaks.length === 0) {
    source.wrap(range, '{ ', ' }');
    return;
  }
  const step = source.edits.getIndentString();
  const texts = source.all('TemplateLiteral', 'StringLiteral').filter(({ node }) => contains(range, node));
  for (const { index } of lineBreaks) {
    const start = startOf(range) + index + 1;
    const isInText = texts.some(({ node }) => startOf(node) < start && start < endOf(node));
    if (!isInText) source.edits.appendLeft(start, step);
  }
  source.wrap(range, `{${source.eol}${indent}${step}`, `,${source.eol}${indent}}`);
}
