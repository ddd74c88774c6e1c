// Helpers for reading expressions, variables and functions.

import type { NodePath } from '@babel/traverse';
import { child, children, is, MEMBERS, nameOf, parentOf } from './syntax.js';

const WRAPPERS = [
  'ParenthesizedExpression',
  'AwaitExpression',
  'TSAsExpression',
  'TSSatisfiesExpression',
  'TSNonNullExpression',
  'TSTypeAssertion',
] as const;

/** The expression inside any parentheses, casts and `await`. */
export function unwrap(path: NodePath): NodePath {
  const inner = is(path, ...WRAPPERS) ? (child(path, 'expression') ?? child(path, 'argument')) : undefined;
  return inner ? unwrap(inner) : path;
}

/** The expression together with the parentheses, casts and `await` around it. */
export function outermost(path: NodePath): NodePath {
  return is(path.parentPath, ...WRAPPERS) ? outermost(parentOf(path)) : path;
}

/** The `a` of `a.b`. */
export function objectOf(member: NodePath | undefined): NodePath | undefined {
  return is(member, ...MEMBERS) ? (child(member, 'object') ?? child(member, 'left')) : undefined;
}

/** The member access that has this expression as its object. */
export function accessOn(path: NodePath): NodePath | undefined {
  const outer = outermost(path);
  return objectOf(parentOf(outer))?.node === outer.node ? parentOf(outer) : undefined;
}

/** The type that is written after a variable or a parameter. */
export function annotationOf(path: NodePath | undefined): NodePath | undefined {
  return child(path, 'typeAnnotation.typeAnnotation');
}

/** A function's parameter as an identifier or a pattern, without its default value or modifier. */
export function parameterOf(fn: NodePath | undefined, index: number): NodePath | undefined {
  const parameters = [...children(fn, 'params'), ...children(fn, 'parameters')];
  const declared = parameters.filter((each) => nameOf(each) !== 'this')[index];
  const bare = child(declared, 'parameter') ?? declared;
  return child(bare, 'left') ?? bare;
}

export function parametersOf(fn: NodePath | undefined): NodePath[] {
  return children(fn, 'params').flatMap((_, index) => parameterOf(fn, index) ?? []);
}

/** What a function returns at the top level of its body. */
export function returnedBy(fn: NodePath | undefined): NodePath | undefined {
  const body = child(fn, 'body');
  if (!is(body, 'BlockStatement')) return body;
  const exit = children(body, 'body').find((statement) => is(statement, 'ReturnStatement'));
  return child(exit, 'argument');
}

/** Whether an identifier reads a variable or names a type. Babel's own lists leave types out. */
export function isReference(path: NodePath): boolean {
  if (is(path.parentPath, 'TSQualifiedName')) return path.key === 'left';
  if (path.key === 'typeName' || path.key === 'exprName' || path.key === 'expression') return true;
  const isLabel = path.listKey === 'parameters' || path.key === 'qualifier' || path.key === 'label';
  return !isLabel && path.isReferencedIdentifier();
}

export function isReassigned(identifier: NodePath): boolean {
  return Boolean(identifier.scope.getBinding(nameOf(identifier) ?? '')?.constantViolations.length);
}

export function operatorOf(path: NodePath | undefined): string {
  return path && 'operator' in path.node ? path.node.operator : '';
}
