// Adds `as const` to literals such as `type: 'text'`, which TypeScript would otherwise widen to `string`.
// v1 let a low-level handler return any object, but mcpwire's results are typed.

import type { NodePath } from '@babel/traverse';
import { annotationOf } from '../analysis/expressions.js';
import type { ProjectIndex } from '../analysis/project-index.js';
import { CALLS, child, childNamed, is, nameOf, parentOf } from '../analysis/syntax.js';
import type { Source } from '../source.js';

/** For each property, the discriminant key of the objects that it holds. */
const DISCRIMINANTS = new Map<string | undefined, string>([
  ['content', 'type'],
  ['inputSchema', 'type'],
  ['outputSchema', 'type'],
  ['messages', 'role'],
]);
const VARIABLES = ['VariableDeclarator', 'ClassProperty'] as const;

export function narrowLiterals(source: Source, projectIndex: ProjectIndex): void {
  if (!source.isTypeScript || !projectIndex.uses(source, /^sdk\/server$/)) return;
  for (const object of source.all('ObjectExpression')) {
    const holder = parentOf(object.inList ? parentOf(object) : object);
    const key = is(holder, 'ObjectProperty') ? DISCRIMINANTS.get(nameOf(holder)) : undefined;
    const tag = key && childNamed(object, 'properties', key);
    const value = tag ? child(tag, 'value') : undefined;
    if (value && is(value, 'StringLiteral') && isUntyped(object)) source.wrap(value.node, '', ' as const');
  }
}

/** Whether the compiler infers an object's type, with no annotation or callee to go by. */
function isUntyped(object: NodePath): boolean {
  const place = object.findParent(
    (each) => each.isFunction() || is(each, ...VARIABLES, ...CALLS, 'TSAsExpression', 'TSSatisfiesExpression'),
  );
  if (place?.isFunction()) return !child(place, 'returnType') && place.listKey !== 'arguments';
  return place !== null && is(place, ...VARIABLES) && !annotationOf(child(place, 'id') ?? place);
}
