import { type ParserPlugin, parse } from '@babel/parser';
import babelTraverse, { type NodePath } from '@babel/traverse';
import type { Comment, File, Node } from '@babel/types';
import { MagicString } from 'magic-string';
import { isReference } from './analysis/expressions.js';
import { child, is, isShorthand, keyPath, nameOf, parentOf } from './analysis/syntax.js';
import type { Advice } from './report.js';

// Node hands over a CommonJS module's default export one level deeper than bundlers do.
const traverse = babelTraverse.default ?? babelTraverse;

const UP_TO_COMMA = /(?:\s|\/\*(?:(?!\*\/)[\s\S])*\*\/|\/\/.*[\r\n])*,/y;
const sources = new WeakMap<Node, Source>();

/** A span of source text, as the offsets that Babel gives each node. */
export interface Range {
  start?: number | null;
  end?: number | null;
}

export const startOf = (range: Range): number => range.start ?? 0;
export const endOf = (range: Range): number => range.end ?? 0;

export function contains(outer: Range, inner: Range): boolean {
  return startOf(outer) <= startOf(inner) && endOf(inner) <= endOf(outer);
}

export function sourceOf(path: NodePath): Source {
  return sources.get(path.scope.getProgramParent().block) as Source;
}

/** The identifiers that use the variable which this identifier declares. */
export function referencesTo(declared: NodePath): NodePath[] {
  const name = nameOf(declared) ?? '';
  const binding = declared.scope.getBinding(name);
  const namesakes = sourceOf(declared).identifiers.get(name) ?? [];
  return namesakes.filter((path) => isReference(path) && path.scope.getBinding(name) === binding);
}

export function groupBy<Key, Item>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export function parseSource(name: string, text: string): File {
  const plugins: ParserPlugin[] = ['decorators-legacy', 'decoratorAutoAccessors', 'deprecatedImportAssert'];
  if (/\.[cm]?tsx?$/.test(name)) plugins.push(['typescript', { dts: /\.d\.[cm]?ts$/.test(name) }]);
  if (!/\.[cm]?ts$/.test(name)) plugins.push('jsx');
  return parse(text, {
    plugins,
    sourceType: 'unambiguous',
    attachComment: false,
    allowReturnOutsideFunction: true,
    allowUndeclaredExports: true,
    createImportExpressions: true,
    createParenthesizedExpressions: true,
  });
}

/** What a source file needs to know of the project around it. */
export interface SourceProject {
  readonly texts: Map<string, { text: string }>;
  rangeOf(file: string, dependency: string): unknown;
  folderOf(file: string): string;
  isThirdParty(file: string, library: string): boolean;
  resolve(from: string, specifier: string): Source | undefined;
  note(file: string, line: number, advice: Advice, leftover?: string): void;
}

/** One parsed file and the edits made to its text. Nodes keep the positions of the original. */
export class Source {
  readonly project: SourceProject;
  readonly name: string;
  readonly text: string;
  readonly eol: string;
  readonly isTypeScript: boolean;
  readonly comments: Comment[];
  readonly edits: MagicString;
  readonly program: NodePath;
  /** Names that the edits use and that still need an import, by local name. */
  readonly pendingImports = new Map<string, { entry: string; name: string; isType: boolean }>();
  readonly identifiers: Map<string | undefined, NodePath[]>;
  /** Assignments, grouped by the name or key that they assign to. */
  readonly assignments: Map<string | undefined, NodePath[]>;
  readonly #paths: Map<string, NodePath[]>;
  readonly #reservedNames = new Set<string>();
  readonly #replaced: Range[] = [];

  constructor(project: SourceProject, name: string, text: string) {
    const ast = parseSource(name, text);
    const paths: NodePath[] = [];
    traverse(ast, { enter: (path: NodePath) => void paths.push(path) });
    this.#paths = groupBy(paths, (path) => path.type);
    this.project = project;
    this.name = name;
    this.text = text;
    this.eol = /\r\n?|\n/.exec(text)?.[0] ?? '\n';
    this.isTypeScript = /\.[cm]?tsx?$/.test(name);
    this.comments = ast.comments ?? [];
    this.edits = new MagicString(text);
    this.program = this.all('Program')[0] as NodePath;
    this.identifiers = groupBy(this.all('Identifier'), nameOf);
    this.assignments = groupBy(this.all('AssignmentExpression'), (path) => nameOf(child(path, 'left')));
    sources.set(ast.program, this);
  }

  all(...types: Node['type'][]): NodePath[] {
    return types.flatMap((type) => this.#paths.get(type) ?? []);
  }

  textOf(range: Range): string {
    return this.text.slice(startOf(range), endOf(range));
  }

  editedTextOf(range: Range): string {
    return this.edits.slice(startOf(range), endOf(range));
  }

  /** A string literal with the quotes that this file uses. */
  quote(value: string): string {
    const sample = this.all('StringLiteral')[0];
    const mark = sample ? this.text[startOf(sample.node)] : "'";
    return mark + value + mark;
  }

  /** The indentation before a node, if it is the first thing on its line. */
  indentOf(range: Range): string | undefined {
    let start = startOf(range);
    while (this.text[start - 1] === ' ' || this.text[start - 1] === '\t') start--;
    return /[\r\n]/.test(this.text[start - 1] ?? '\n') ? this.text.slice(start, startOf(range)) : undefined;
  }

  commentsIn(range: Range): Comment[] {
    return this.comments.filter((comment) => contains(range, comment));
  }

  /** Adds a note to the report. With `keptSpecifier`, that official package stays installed. */
  note(where: NodePath | Comment, advice: Advice, keptSpecifier?: string): void {
    const { loc } = 'node' in where ? where.node : where;
    this.project.note(this.name, loc?.start.line ?? 1, advice, keptSpecifier);
  }

  /** Replaces a range, keeping the comments that were in it. */
  replace(range: Range, text: string): void {
    const comments = this.commentsIn(range).map(
      (comment) => this.textOf(comment) + (comment.type === 'CommentLine' ? this.eol : ' '),
    );
    this.edits.update(startOf(range), endOf(range), text + comments.join(''));
    this.#replaced.push(range);
  }

  isReplaced(range: Range): boolean {
    return this.#replaced.some((replaced) => contains(replaced, range));
  }

  wrap(range: Range, before: string, after: string): void {
    this.edits.prependRight(startOf(range), before).appendLeft(endOf(range), after);
  }

  /** Gives a variable's reference a new name, while a shorthand property or an export keeps its own. */
  rename(reference: NodePath, name: string): void {
    const { parent, node } = reference;
    const old = this.textOf(node);
    const isBareExport = is(reference.parentPath, 'ExportSpecifier') && endOf(parent) === endOf(node);
    if (isShorthand(parentOf(reference))) this.replace(node, `${old}: ${name}`);
    else this.replace(node, isBareExport ? `${name} as ${old}` : name);
  }

  /** Gives a property or a member access another key. */
  renameKey(path: NodePath, name: string): void {
    const key = keyPath(path) ?? path;
    if (name === nameOf(path)) return;
    const text = is(key, 'Identifier') ? name : this.quote(name);
    this.replace(key.node, isShorthand(path) ? `${text}: ${nameOf(path)}` : text);
  }

  /** The separator to put between two items of the list that holds this item. */
  separatorAt(item: Range): string {
    const indent = this.indentOf(item);
    return indent === undefined ? ', ' : `,${this.eol}${indent}`;
  }

  /** Removes a range, and its line if nothing else is on it. */
  remove(range: Range): void {
    const indent = this.indentOf(range);
    const rest = /[ \t]*(?:\r\n?|\n)/y;
    rest.lastIndex = endOf(range);
    const isAlone = indent !== undefined && rest.test(this.text) && this.commentsIn(range).length === 0;
    this.replace(isAlone ? { start: startOf(range) - indent.length, end: rest.lastIndex } : range, '');
  }

  /** Removes items from a list that is separated by commas. */
  removeItems(list: NodePath[], removed: NodePath[]): void {
    for (const item of removed) {
      const comma = this.#commaAfter(item.node);
      this.remove({ start: item.node.start, end: endOf(comma ?? item.node) });
      const lastKept = list.findLast((each) => !removed.includes(each));
      const dangling = !comma && lastKept && this.#commaAfter(lastKept.node);
      if (dangling) this.replace(dangling, '');
    }
  }

  /** Reserves a name for a new variable. Returns false if the file already uses it. */
  reserveName(name: string): boolean {
    const isTaken = this.identifiers.get(name)?.some((path) => isReference(path) || path.scope.hasBinding(name));
    if (isTaken || this.#reservedNames.has(name)) return false;
    this.#reservedNames.add(name);
    return true;
  }

  /** Returns the local name for an export that an edit uses. The import is written after all other edits. */
  addImport(entry: string, name: string, isType = false): string {
    for (const [local, need] of this.pendingImports) {
      if (need.entry !== entry || need.name !== name) continue;
      need.isType &&= isType;
      return local;
    }
    let local = name;
    while (!this.reserveName(local)) local = `Mcp${local}`;
    this.pendingImports.set(local, { entry, name, isType });
    return local;
  }

  #commaAfter(range: Range): Range | undefined {
    UP_TO_COMMA.lastIndex = endOf(range);
    if (!UP_TO_COMMA.test(this.text)) return undefined;
    const end = UP_TO_COMMA.lastIndex;
    return { start: end - 1, end: this.text[end] === ' ' ? end + 1 : end };
  }
}
