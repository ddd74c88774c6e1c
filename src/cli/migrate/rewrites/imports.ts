/** Rewrites every import, `require` and re-export of an official module. Names that mcpwire lacks are left alone. */

import type { NodePath } from '@babel/traverse';
import { accessOn, outermost, parameterOf } from '../analysis/expressions.js';
import { officialSpecifiers, type ProjectIndex } from '../analysis/project-index.js';
import { child, is, keyPath, nameOf, parentOf, stringOf } from '../analysis/syntax.js';
import { loadedBy } from '../analysis/trace.js';
import { hasSchemas, RENAMED } from '../names.js';
import { manual, review } from '../report.js';
import { endOf, referencesTo, type Source, startOf } from '../source.js';
import { ImportLists, itemsOf, type Locate, type ModuleReference, setSpecifier } from './import-lists.js';
import { rewriteJsDoc } from './jsdoc.js';
import { isMock, rewriteMocks } from './mocks.js';

const ZOD_4 = review(
  'The schemas of mcpwire/core are Zod 4, and do not mix with Zod 3.',
  'In place of z.infer<typeof ToolSchema>, import the type Tool. To extend a schema, use Zod 4.',
);

export function rewriteImports(source: Source, projectIndex: ProjectIndex): void {
  const lists = new ImportLists(source);
  const moduleRefs = officialSpecifiers(source)
    .filter(({ literal }) => !source.isReplaced(literal.node))
    .map(({ literal, module }) => referenceAt(source, projectIndex, literal, module));
  rewriteMocks(moduleRefs.filter(({ literal }) => isMock(literal)));
  for (const ref of moduleRefs) if (!isMock(ref.literal)) rewriteReference(ref, lists);
  lists.finish();
  rewriteJsDoc(source, projectIndex, lists.renamed);
}

function referenceAt(source: Source, projectIndex: ProjectIndex, literal: NodePath, module: string): ModuleReference {
  const specifier = stringOf(literal) ?? '';
  const hasZod3 = /^\D*3/.test(String(source.project.rangeOf(source.name, 'zod')));
  const leaveUnchanged = (problem: string, remedy: string): void =>
    source.note(literal, manual(problem, remedy), specifier);
  const locate: Locate = (name, where) => {
    const target = projectIndex.locate(source, specifier, name, where);
    if (hasZod3 && /^(npm:)?mcpwire\/core$/.test(target.entry)) source.note(literal, ZOD_4);
    return target;
  };
  return { source, literal, module, locate, leaveUnchanged };
}

function rewriteReference(ref: ModuleReference, lists: ImportLists): void {
  const { source, literal, locate, leaveUnchanged } = ref;
  const parent = parentOf(literal);
  const items = itemsOf(parent);
  if (is(parent, 'ImportDeclaration', 'ExportNamedDeclaration')) {
    const isList = items.every((item) => is(item, 'ImportSpecifier', 'ExportSpecifier'));
    if (items.length === 0) setSpecifier(source, literal, locate('', literal).entry);
    else if (isList) lists.rewrite(parent, literal, parent, locate);
    else rewriteNamespace(ref, items.length === 1 ? child(items[0], 'local') : undefined);
  } else if (is(parent, 'ExportAllDeclaration')) rewriteExportAll(ref, parent);
  else if (is(parent, 'TSImportType')) rewriteImportType(ref, parent);
  else if (loadedBy(parent) === literal) rewriteLoad(ref, lists, parent);
  else leaveUnchanged('This names the official SDK outside an import.', 'Name mcpwire here, if that is what it means.');
}

function rewriteLoad(ref: ModuleReference, lists: ImportLists, load: NodePath): void {
  const { source, literal, locate } = ref;
  const target = receiverOfLoad(load);
  const access = accessOn(load);
  if (target && is(target, 'ObjectPattern') && itemsOf(target).every(nameOf)) {
    const statement = parentOf(parentOf(target));
    const isSimple = is(target.parentPath, 'VariableDeclarator') && !child(statement, 'declarations.1');
    if (isSimple && statement.inList && parentOf(outermost(load)) === target.parentPath) {
      lists.rewrite(target, literal, statement, locate);
    } else rewriteInPlace(ref, lists, load, target);
  } else if (!target && access && nameOf(access) && !/^(then|catch)$/.test(nameOf(access) ?? '')) {
    setSpecifier(source, literal, renameKey(ref, keyPath(access) as NodePath));
  } else if (is(outermost(load).parentPath, 'ExpressionStatement')) {
    setSpecifier(source, literal, locate('', literal).entry);
  } else rewriteNamespace(ref, is(target, 'Identifier') ? target : undefined);
}

/** The variable or pattern that a `require` or `import()` is assigned to. */
function receiverOfLoad(load: NodePath): NodePath | undefined {
  const value = outermost(load);
  const parent = parentOf(value);
  if (is(parent, 'VariableDeclarator', 'TSImportEqualsDeclaration')) return child(parent, 'id');
  if (is(parent, 'AssignmentExpression')) return child(parent, 'left');
  if (nameOf(parent) === 'then') return parameterOf(child(parent.parentPath, 'arguments.0'), 0);
  const callee = nameOf(child(parent, 'callee')) ?? '';
  if (/^__(importStar|toESM)$/.test(callee)) return receiverOfLoad(parent);
  const isGathered = is(parent, 'ArrayExpression') && nameOf(child(parent.parentPath, 'callee')) === 'all';
  return isGathered ? child(receiverOfLoad(parentOf(parent)), `elements.${value.key}`) : undefined;
}

/** Rewrites a pattern that cannot be split into statements, by loading its entries and merging them into one object. */
function rewriteInPlace(ref: ModuleReference, lists: ImportLists, load: NodePath, list: NodePath): void {
  const { source, literal, locate } = ref;
  const entries = new Set<string>();
  for (const item of itemsOf(list)) {
    const { entry, text } = lists.convert(item, locate);
    entries.add(entry);
    source.replace(item.node, text);
  }
  const [first = locate('', literal).entry, ...others] = entries;
  const loader = source.text.slice(startOf(load.node), startOf(literal.node));
  // The official module comes first, so that names from mcpwire win.
  const loads = [first, ...others]
    .sort((a, b) => Number(a.includes('mcpwire')) - Number(b.includes('mcpwire')))
    .map((entry) => `${loader}${source.quote(entry)})`);
  const parts = loads.map((_, index) => `m${index}`);
  if (others.length === 0) setSpecifier(source, literal, first);
  else if (/require/.test(loader)) source.replace(load.node, `{ ...${loads.join(', ...')} }`);
  else {
    const joined = `([${parts.join(', ')}]) => ({ ...${parts.join(', ...')} })`;
    source.replace(load.node, `Promise.all([${loads.join(', ')}]).then(${joined})`);
  }
}

/** Points a namespace import at one mcpwire entry, and imports by name the members that moved to other entries. */
function rewriteNamespace(ref: ModuleReference, variable: NodePath | undefined): void {
  const { source, literal, module, locate } = ref;
  const references = variable ? referencesTo(variable).filter(({ node }) => !source.isReplaced(node)) : [];
  const accesses = references.flatMap((reference) => accessOn(reference) ?? []).filter(nameOf);
  const isExported = variable?.find((each) => each.isStatement())?.parentPath?.isExportDeclaration();
  const isWhole = !variable || isExported || accesses.length < references.length;
  if (isWhole && (hasSchemas(module) || module in RENAMED)) {
    const problem = 'This module is used as a whole, and its names have moved apart.';
    ref.leaveUnchanged(problem, 'Import them by name and run again.');
    return;
  }
  const members = accesses.map((access) => ({ access, ...locate(nameOf(access) ?? '', access) }));
  const entry = (isWhole ? undefined : members[0]?.entry) ?? locate('', literal).entry;
  for (const each of members) {
    const isType = is(each.access.parentPath, 'TSTypeReference', 'TSExpressionWithTypeArguments');
    if (each.entry === entry) renameKey(ref, keyPath(each.access) as NodePath);
    else source.replace(each.access.node, source.addImport(each.entry, each.name, isType));
  }
  if (variable && is(variable.parentPath, 'ImportDefaultSpecifier')) source.wrap(variable.node, '* as ', '');
  setSpecifier(source, literal, entry);
}

/** Gives the key of a member its new name, and returns the member's entry. */
function renameKey({ source, locate }: ModuleReference, key: NodePath): string {
  const { entry, name } = locate(nameOf(key) ?? '', key);
  source.renameKey(key, name);
  return entry;
}

function rewriteImportType(ref: ModuleReference, type: NodePath): void {
  const qualifier = child(type, 'qualifier');
  const key = child(qualifier, 'left') ?? qualifier;
  if (nameOf(key) === 'RequestHandlerExtra') {
    ref.source.replace(type.node, `import(${ref.source.quote('mcpwire/server')}).ServerContext`);
  } else if (key) setSpecifier(ref.source, ref.literal, renameKey(ref, key));
  else rewriteNamespace(ref, undefined);
}

/** Rewrites `export *`, and adds aliases for renamed exports, which other files still import by their old names. */
function rewriteExportAll({ source, literal, module, locate }: ModuleReference, statement: NodePath): void {
  const semicolon = source.text.slice(endOf(literal.node), endOf(statement.node));
  const add = (what: string, entry: string): void =>
    source.wrap(statement.node, '', `${source.eol}export ${what} from ${source.quote(entry)}${semicolon}`);
  setSpecifier(source, literal, locate('', literal).entry);
  if (hasSchemas(module)) add('*', locate('ResultSchema', literal).entry);
  const texts = [...source.project.texts.values()];
  for (const old of Object.keys(RENAMED[module] ?? {})) {
    const { entry, name } = locate(old, literal);
    const isType = /^(JSONRPCError|ResourceReference|ResourceTemplate)$/.test(old);
    const isUsed = texts.some(({ text }) => new RegExp(`\\b${old}\\b`).test(text));
    if (isUsed && (source.isTypeScript || !isType)) add(`${isType ? 'type ' : ''}{ ${name} as ${old} }`, entry);
  }
}
