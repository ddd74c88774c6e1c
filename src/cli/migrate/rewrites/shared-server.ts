/** Gives `createMcpHandler` the server itself in place of a factory that provably makes the same server every time. */
import type { NodePath } from '@babel/traverse';
import { isReassigned, isReference, objectOf, unwrap } from '../analysis/expressions.js';
import { child, children, is, nameOf, stringOf } from '../analysis/syntax.js';
import { trace } from '../analysis/trace.js';
import { review } from '../report.js';
import { contains, endOf, referencesTo, type Source, sourceOf, startOf } from '../source.js';

const SHARED = review(
  'The factory made the same server for every request, so it now runs once.',
  'If the server comes to depend on its caller, pass the function again.',
);

/** The methods of Zod that run a function of the program's at once, or change what schemas share. */
const RUNS_OTHER_CODE = /parse|(en|de)code|validate|^(spa|isOptional|isNullable|apply|call|config|register|add|lazy)$/i;

export function shareServers(source: Source): void {
  for (const call of source.all('CallExpression')) {
    const argument = child(call, 'arguments.0');
    if (!argument || !isOfficial(child(call, 'callee'), 'createMcpHandler') || call.getFunctionParent()) continue;
    const factory = argument.isFunction() ? argument : definitionOf(argument, call);
    if (!factory || !makesSameServer(factory, call)) continue;
    if (factory === argument) source.wrap(argument.node, '(', ')()');
    else source.wrap(argument.node, '', '()');
    source.note(call, SHARED);
  }
}

function isOfficial(callee: NodePath | undefined, name: string): boolean {
  const origin = trace(callee);
  return origin.module === 'server' && origin.name === name;
}

/** The function or the constant's value that a name stands for, if it is in this file and is set before `use` runs. */
function definitionOf(identifier: NodePath, use: NodePath): NodePath | undefined {
  const binding = identifier.isIdentifier() ? identifier.scope.getBinding(identifier.node.name) : undefined;
  if (!binding?.scope.path.isProgram() || isReassigned(identifier)) return undefined;
  if (binding.path.isFunctionDeclaration()) return binding.path;
  const isSet = is(child(binding.path, 'id'), 'Identifier') && endOf(binding.path.node) < startOf(use.node);
  return isSet ? child(binding.path, 'init') : undefined;
}

/** Whether a function only makes a server, registers fixed items whose handlers cannot reach that server, and returns it. */
function makesSameServer(factory: NodePath, use: NodePath): boolean {
  if (!factory.isFunction() || factory.node.async || factory.node.generator || factory.node.params.length > 0)
    return false;
  const [first, ...registrations] = children(child(factory, 'body'), 'body');
  const returned = child(registrations.pop(), 'argument');
  const [variable, creation] = [child(first, 'declarations.0.id'), child(first, 'declarations.0.init')];
  if (!variable || !returned?.parentPath?.isReturnStatement() || child(first, 'declarations.1')) return false;
  if (!is(creation, 'NewExpression') || !isOfficial(child(creation, 'callee'), 'McpServer')) return false;
  const calls = registrations.map((statement) => child(statement, 'expression'));
  const isServer = (path: NodePath | undefined): boolean => is(path, 'Identifier') && nameOf(path) === nameOf(variable);
  const isRegistration = (call: NodePath | undefined): boolean =>
    is(call, 'CallExpression') &&
    isServer(objectOf(child(call, 'callee'))) &&
    /^register(Tool|Prompt|Resource)$/.test(nameOf(child(call, 'callee')) ?? '');
  return (
    isServer(returned) &&
    calls.every(isRegistration) &&
    referencesTo(variable).length === calls.length + 1 &&
    [creation, ...calls].every((call) => children(call, 'arguments').every((each) => isFixed(each, factory, use)))
  );
}

/** Whether an expression has no effect and always gives an equal value: literals, functions and Zod schemas. */
function isFixed(expression: NodePath | undefined, factory: NodePath, use: NodePath): boolean {
  if (!expression) return false;
  const path = unwrap(expression);
  const all = (parts: (NodePath | undefined)[]): boolean => parts.every((each) => isFixed(each, factory, use));
  if (path.isFunction()) return true;
  if (path.isTemplateLiteral()) return all(children(path, 'expressions'));
  if (path.isLiteral()) return !path.isRegExpLiteral() || !/[gy]/.test(path.node.flags);
  if (path.isUnaryExpression({ operator: '-' })) return all([child(path, 'argument')]);
  if (path.isBinaryExpression()) return all([child(path, 'left'), child(path, 'right')]);
  if (path.isArrayExpression()) return all(children(path, 'elements'));
  if (path.isObjectExpression()) {
    return children(path, 'properties').every((each) => nameOf(each) !== undefined && all([child(each, 'value')]));
  }
  if (path.isNewExpression())
    return isOfficial(child(path, 'callee'), 'ResourceTemplate') && all(children(path, 'arguments'));
  if (path.isCallExpression()) return isZodBuilder(path) && all(children(path, 'arguments'));
  if (path.isIdentifier({ name: 'undefined' })) return true;
  const value = definitionOf(path, use);
  if (!value || contains(value.node, path.node)) return false;
  // Other code could change a list or an object between two requests.
  const isMutable = is(unwrap(value), 'ObjectExpression', 'ArrayExpression');
  const namesakes = sourceOf(path).identifiers.get(nameOf(path)) ?? [];
  const isPrivate = (): boolean =>
    !value.findParent((each) => each.isExportDeclaration()) &&
    namesakes.filter(isReference).every((each) => each.getFunctionParent()?.node === factory.node);
  return (!isMutable || isPrivate()) && all([value]);

  function isZodBuilder(call: NodePath): boolean {
    // A default that is an object would be shared among callers.
    const isDefault = /^(default|prefault|catch)$/.test(nameOf(child(call, 'callee')) ?? '');
    if (isDefault && !child(call, 'arguments.0')?.isLiteral()) return false;
    let receiver = objectOf(child(call, 'callee'));
    while (objectOf(receiver)) receiver = objectOf(receiver);
    const declaration = receiver?.scope.getBinding(nameOf(receiver) ?? '')?.path.parentPath;
    const isZod = /^zod(\/|$)/.test(stringOf(child(declaration, 'source')) ?? '');
    const isUnsafe = RUNS_OTHER_CODE.test(nameOf(child(call, 'callee')) ?? 'parse');
    return !isUnsafe && (isZod || (is(receiver, 'CallExpression') && isFixed(receiver, factory, use)));
  }
}
