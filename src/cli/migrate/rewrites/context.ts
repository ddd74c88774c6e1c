/** Rewrites reads of v1's `extra` to `ctx`. Where a context cannot be traced, a helper adds the v1 fields to it. */

import type { NodePath } from '@babel/traverse';
import { ContextFlow, FIELDS, type Handler, isConvertible, parameterFor } from '../analysis/context-flow.js';
import { accessOn, isReassigned, objectOf, operatorOf, outermost, unwrap } from '../analysis/expressions.js';
import type { ProjectIndex } from '../analysis/project-index.js';
import { child, children, is, isShorthand, keyPath, MEMBERS, nameOf, parentOf } from '../analysis/syntax.js';
import { type Origin, trace, traceTarget } from '../analysis/trace.js';
import { TASKS_REMEDY } from '../names.js';
import { manual, review } from '../report.js';
import { referencesTo, type Source, sourceOf, startOf } from '../source.js';

const WITH_EXTRA = 'withV1Extra';
const PASS_EXTRA = 'passV1Extra';
/** Names of objects that have fields like those of `extra` but are not contexts. */
const LOOKALIKE = /(params|http|req|request|result|response|controller)$/i;

export function rewriteContexts(projectIndex: ProjectIndex, handlers: Handler[]): void {
  const flow = new ContextFlow(projectIndex, handlers);
  for (const parameter of flow.parameters) rename(parameter);
  const untracedReads = projectIndex.v1Sources.flatMap((source) => rewriteReads(source, flow));
  const [reader] = untracedReads;
  const example = reader && `${sourceOf(reader).name}:${reader.node.loc?.start.line}`;
  // If some handler is given the v1 fields, these reads probably use them and need no note.
  const isCovered = flow.opaqueHandlers.length > 0 || [...flow.parameters].some((each) => escapesOf(each, flow).length);
  for (const read of isCovered ? [] : untracedReads.filter((each) => nameOf(objectOf(each)) === 'extra')) {
    const remedy = `If an mcpwire server calls it, read ${FIELDS.get(nameOf(read))?.join('.')} instead.`;
    sourceOf(read).note(read, manual('Cannot tell where this `extra` comes from.', remedy));
  }
  for (const parameter of flow.parameters) {
    for (const escaped of escapesOf(parameter, flow)) {
      const use = parentOf(outermost(escaped));
      const isOpaque =
        is(use, ...MEMBERS, 'SpreadElement', 'VariableDeclarator') || trace(child(use, 'callee')).foreign;
      if (reader || isOpaque) wrapWithV1Fields(escaped, WITH_EXTRA, example);
    }
    for (const argument of projectIndex.argumentsFor(parameter)) {
      if (!is(trace(argument).path, 'ObjectExpression')) continue;
      const remedy = 'Give it the shape of a context: { mcpReq: { signal, id, notify, send }, http: { authInfo } }.';
      sourceOf(argument).note(argument, manual('This object stands in for `extra`.', remedy));
    }
  }
  if (reader) for (const handler of flow.opaqueHandlers) wrapWithV1Fields(handler, PASS_EXTRA, example);
}

function rename(parameter: NodePath): void {
  const source = sourceOf(parameter);
  const name = nameOf(parameter) ?? '';
  const renamed = name.replace('extra', 'ctx');
  const fn = parameter.getFunctionParent();
  if (!/^_?extra$/.test(name) || !fn || new RegExp(`\\b${renamed}\\b`).test(source.textOf(fn.node))) return;
  const isDocumented = new RegExp(`@param.*\\b${name}\\b`).test(source.text);
  if (isDocumented || isReassigned(parameter) || is(parameter.parentPath, 'TSParameterProperty')) return;
  source.replace({ start: parameter.node.start, end: startOf(parameter.node) + name.length }, renamed);
  for (const reference of referencesTo(parameter)) source.rename(reference, renamed);
}

/** Rewrites reads of `extra`'s fields. Returns those whose object could not be traced, and may be a context. */
function rewriteReads(source: Source, flow: ContextFlow): NodePath[] {
  const untracedReads: NodePath[] = [];
  const mayBeContext = ({ path, module, foreign }: Origin): boolean =>
    !module && !foreign && !flow.others.has(path) && !is(path, 'NewExpression', 'ObjectExpression', 'ClassDeclaration');
  const properties = source.all('ObjectPattern').flatMap((pattern) => children(pattern, 'properties'));
  for (const read of [...source.all(...MEMBERS), ...properties]) {
    const isTask = /^task(Id|Store|RequestedTtl)$/.test(nameOf(read) ?? '');
    if (!FIELDS.has(nameOf(read)) && !isTask) continue;
    const object = objectOf(read);
    const origin = object ? trace(object) : traceTarget(parentOf(read));
    if (!flow.isContext(origin)) {
      const holder = object ?? read.findParent((each) => !each.isPattern());
      const isLookalike = holder && !holder.isFunction() && LOOKALIKE.test(nameOf(holder) ?? '');
      if (!isTask && mayBeContext(origin) && !isLookalike) untracedReads.push(read);
    } else if (isTask) source.note(read, manual(`A context has no ${nameOf(read)}.`, TASKS_REMEDY));
    else if (object) rewriteAccess(source, read, object);
    else if (isConvertible(parentOf(read))) rewriteProperty(source, read);
    else if (flow.parameters.has(parentOf(read))) {
      source.note(read, manual('This pattern takes `extra` apart.', 'Read ctx.mcpReq and ctx.http instead.'));
    } else untracedReads.push(read);
  }
  return untracedReads;
}

function rewriteAccess(source: Source, access: NodePath, object: NodePath): void {
  const [group, name] = FIELDS.get(nameOf(access)) ?? [];
  // Where the old code threw on a missing field, `?.` would skip the rest of the chain instead.
  const outer = outermost(access);
  const isRequired = ['object', 'callee', 'left'].includes(String(outer.key)) && !isOptionalUse(parentOf(outer));
  const isAsserted = is(access.parentPath, 'TSNonNullExpression');
  const link = group === 'mcpReq' || is(access, 'TSQualifiedName') ? '.' : isAsserted ? '!.' : isRequired ? '.' : '?.';
  const dot = isOptionalUse(access) ? '?.' : '.';
  const key = keyPath(access) as NodePath;
  if (is(key, 'Identifier')) source.replace(key.node, `${group}${link}${name}`);
  else source.replace({ start: object.node.end, end: access.node.end }, `${dot}${group}${link}${name}`);
  if (name === 'req') adaptRequest(source, access, `${source.editedTextOf(object.node)}.http.req`);
}

function isOptionalUse(path: NodePath): boolean {
  return is(path, 'LogicalExpression', 'BinaryExpression') || ('optional' in path.node && path.node.optional === true);
}

/** Rewrites a use of v1's `requestInfo` (plain headers and a URL) to work on the context's web `Request`. */
function adaptRequest(source: Source, request: NodePath, text: string): void {
  const headers = accessOn(request);
  const header = headers && nameOf(headers) === 'headers' ? accessOn(headers) : undefined;
  const name = nameOf(header);
  if (headers && header && name && header.key !== 'callee' && !accessOn(header)) {
    source.replace({ start: outermost(headers).node.end, end: header.node.end }, `.get(${source.quote(name)})`);
    source.wrap(header.node, '(', ' ?? undefined)');
    return;
  }
  const opening = isShorthand(parentOf(request)) ? `${text}: (` : '(';
  const requestInfo = `{ headers: Object.fromEntries(${text}.headers), url: new URL(${text}.url) }`;
  source.wrap(request.node, opening, ` && ${requestInfo})`);
}

/** Rewrites a destructured field. `{ signal, requestId }` becomes `{ mcpReq: { signal, id: requestId } }`. */
function rewriteProperty(source: Source, property: NodePath): void {
  const [group, name = ''] = FIELDS.get(nameOf(property)) ?? [];
  const siblings = children(property.parentPath, 'properties');
  const groupAt = (offset: number): string | undefined =>
    FIELDS.get(nameOf(siblings[Number(property.key) + offset]))?.[0];
  source.renameKey(property, name);
  const requests = name === 'req' ? referencesTo(child(property, 'value') as NodePath) : [];
  for (const request of requests) adaptRequest(source, request, nameOf(request) ?? '');
  const close = group === 'http' ? ' } = {}' : ' }';
  source.wrap(property.node, groupAt(-1) === group ? '' : `${group}: { `, groupAt(1) === group ? '' : close);
}

/** The references that hand a context to code whose reads are not rewritten. */
function escapesOf(variable: NodePath, flow: ContextFlow): NodePath[] {
  return referencesTo(variable).flatMap((reference) => {
    const outer = outermost(reference);
    const use = parentOf(outer);
    const target = is(use, 'VariableDeclarator') ? child(use, 'id') : undefined;
    if (target && is(target, 'Identifier')) return escapesOf(target, flow);
    const isTest =
      outer.key === 'test' ||
      is(use, 'UnaryExpression', 'TSTypeQuery', 'ExpressionStatement') ||
      (outer.key === 'left' && /^(&&|[=!]==?)$/.test(operatorOf(use)));
    const isRead = nameOf(accessOn(reference)) !== undefined || isConvertible(target);
    return isTest || isRead || flow.isContext({ path: parameterFor(reference) }) ? [] : [reference];
  });
}

function wrapWithV1Fields(expression: NodePath, helper: string, example: string | undefined): void {
  const source = sourceOf(expression);
  const wrappers = [unwrap(expression), parentOf(expression)].map((each) => nameOf(child(each, 'callee')));
  if (wrappers.includes(helper)) return;
  const reader = example ? `code such as ${example}` : 'other code';
  const problem = `The context goes where it cannot be followed, and ${reader} may read the fields of \`extra\`.`;
  if (expression.isMethod()) {
    source.note(expression, manual(problem, 'Read ctx.mcpReq and ctx.http there.'));
    return;
  }
  source.note(expression, review(problem, `${helper} adds them. Remove it once that code reads ctx.mcpReq.`));
  const { node } = expression;
  if (isShorthand(parentOf(expression))) {
    const value = source.editedTextOf(node).replace(/^.*: /, '');
    source.replace(node, `${nameOf(expression)}: ${helper}(${value})`);
  } else source.wrap(node, `${helper}(`, ')');
  for (const name of new Set([WITH_EXTRA, helper])) {
    if (source.reserveName(name)) source.edits.append(helperText(source, name).replaceAll('\n', source.eol));
  }
}

function helperText(source: Source, name: string): string {
  const typed = (type: string): string => (source.isTypeScript ? type : '');
  if (name === PASS_EXTRA) {
    return `
/** Calls a handler with a context that also has the fields of the v1 \`extra\`. */
function ${PASS_EXTRA}${typed('<T,>')}(handler${typed(': T')})${typed(': T')} {
  const call = handler${typed(' as (...args: unknown[]) => unknown')};
  return ((...args${typed(': never[]')}) => call(...args.slice(0, -1), ${WITH_EXTRA}(args[args.length - 1]${typed(' as never')})))${typed(' as T')};
}
`;
  }
  const copied = [...FIELDS].filter(([, [, field]]) => field !== 'req');
  const context = source.isTypeScript ? `: ${source.addImport('mcpwire/server', 'ServerContext', true)}` : '';
  return `
/** Adds the fields of the v1 \`extra\` to a context, for code that still reads them. */
function ${WITH_EXTRA}(ctx${context}) {
  const req = ctx.http?.req;
  return Object.assign(ctx, {
${copied.map(([old, [group, field]]) => `    ${old}: ctx.${group}${group === 'http' ? '?' : ''}.${field},`).join('\n')}
    requestInfo: req && { headers: Object.fromEntries(req.headers), url: new URL(req.url) },
  });
}
`;
}
