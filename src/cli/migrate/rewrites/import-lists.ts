/** Rewrites the braces of imports, re-exports and destructured `require`s, splitting and joining them by entry. */

import type { NodePath } from '@babel/traverse';
import { isReassigned } from '../analysis/expressions.js';
import { child, children, is, nameOf, stringOf } from '../analysis/syntax.js';
import type { Export } from '../names.js';
import { endOf, referencesTo, type Source, startOf } from '../source.js';

/** Maps an official export to its entry and name in mcpwire. */
export type Locate = (name: string, where: NodePath) => Export;

/** One string literal that names an official module. */
export interface ModuleReference {
  source: Source;
  literal: NodePath;
  module: string;
  locate: Locate;
  /** Reports a use that stays on the official package. */
  leaveUnchanged: (problem: string, remedy: string) => void;
}

/** The names that one statement takes from one entry. */
interface Group {
  added: string[];
  /** The item after which names are added. Without one, they get a new statement. */
  last?: NodePath;
  write: (items: string) => void;
}

export class ImportLists {
  /** Variables that took the new name of their export. */
  readonly renamed = new Map<string, string>();
  readonly #source: Source;
  readonly #groups = new Map<string, Group>();
  #firstImport: NodePath | undefined;

  constructor(source: Source) {
    this.#source = source;
  }

  /** `list` holds the items, and `statement` is what gets repeated for another entry. */
  rewrite(list: NodePath, literal: NodePath, statement: NodePath, locate: Locate): void {
    const source = this.#source;
    const items = itemsOf(list);
    const scope = list.isImportDeclaration() ? (list.node.importKind ?? 'value') : startOf(list.node);
    const live = items.filter((item) => !this.#isUnused(item)).map((item) => ({ item, ...this.convert(item, locate) }));
    const own = live.find(({ entry }) => !this.#groups.has(`${scope} ${entry}`))?.entry;
    const kept = live.filter(({ entry }) => entry === own);
    const comments = source.commentsIn(statement.node);
    const code = comments.reduce((text, each) => text.replace(source.textOf(each), ''), source.textOf(statement.node));
    const newLine = source.eol + (source.indentOf(statement.node) ?? '');
    if (is(list, 'ImportDeclaration')) this.#firstImport ??= statement;
    for (const { item, entry, text } of live) {
      const write = (names: string): void => {
        const copy = code.replace(/\{[\s\S]*\}/, () => `{ ${names} }`).replace(stringOf(literal) ?? '', entry);
        source.edits.appendLeft(endOf(statement.node), newLine + copy);
      };
      const group = this.#groups.get(`${scope} ${entry}`) ?? { added: [], write };
      this.#groups.set(`${scope} ${entry}`, group);
      if (entry !== own) group.added.push(text);
      else {
        group.last = item;
        if (text !== source.textOf(item.node)) source.replace(item.node, text);
      }
    }
    if (own === undefined) source.remove(statement.node);
    else {
      const removed = items.filter((item) => !kept.some((each) => each.item === item));
      source.removeItems(items, removed);
      setSpecifier(source, literal, own);
    }
  }

  /** The new entry and text of one item. Its variable is renamed too, where the new name is free. */
  convert(item: NodePath, locate: Locate): { entry: string; text: string } {
    const source = this.#source;
    const outer = child(item, 'imported') ?? child(item, 'key') ?? (child(item, 'local') as NodePath);
    const old = nameOf(outer) ?? '';
    const { entry, name } = locate(old, item);
    const before = source.text.slice(startOf(item.node), startOf(outer.node));
    const after = source.text.slice(endOf(outer.node), endOf(item.node));
    if (name === old) return { entry, text: source.textOf(item.node) };
    if (/^\s*(as\b|:)/.test(after)) return { entry, text: before + name + after };
    const variable = variableOf(item);
    if (!variable || !source.reserveName(name)) {
      return { entry, text: `${before}${name}${is(item, 'ObjectProperty') ? ':' : ' as'} ${old}${after}` };
    }
    for (const reference of referencesTo(variable)) {
      if (!source.isReplaced(reference.node)) source.rename(reference, name);
    }
    this.renamed.set(old, name);
    return { entry, text: before + name + after };
  }

  /** Writes the names that moved, and imports those that other edits need. */
  finish(): void {
    const source = this.#source;
    const isModule = source.isTypeScript || source.program.isProgram({ sourceType: 'module' });
    for (const [local, { entry, name, isType }] of source.pendingImports) {
      const write = (names: string): void => {
        const from = source.quote(entry);
        const type = isType ? 'type ' : '';
        this.#addAtTop(isModule ? `import ${type}{ ${names} } from ${from}` : `const { ${names} } = require(${from})`);
      };
      const key = `${isType ? 'type' : 'value'} ${entry}`;
      const group = this.#groups.get(key) ?? { added: [], write };
      this.#groups.set(key, group);
      group.added.push(local === name ? name : `${name}${isModule ? ' as' : ':'} ${local}`);
    }
    for (const { added, last, write } of this.#groups.values()) {
      const separator = last ? source.separatorAt(last.node) : '';
      if (added.length === 0) continue;
      if (last) source.edits.appendLeft(endOf(last.node), separator + added.join(separator));
      else write(added.join(', '));
    }
  }

  #addAtTop(statement: string): void {
    const source = this.#source;
    const anchor = this.#firstImport ?? (child(source.program, 'body.0') as NodePath);
    const semicolon = /;\s*$/m.test(source.text) ? ';' : '';
    source.edits.appendLeft(startOf(anchor.node), statement + semicolon + source.eol);
  }

  /** Whether the edits removed every use of an imported name. */
  #isUnused(item: NodePath): boolean {
    const variable = variableOf(item);
    const references = variable ? referencesTo(variable) : [];
    return references.length > 0 && references.every(({ node }) => this.#source.isReplaced(node));
  }
}

export function itemsOf(list: NodePath): NodePath[] {
  return [...children(list, 'specifiers'), ...children(list, 'properties')];
}

export function setSpecifier(source: Source, literal: NodePath, entry: string): void {
  if (stringOf(literal) === entry) return;
  source.replace({ start: startOf(literal.node) + 1, end: endOf(literal.node) - 1 }, entry);
}

/** The variable that an item declares, unless other files see it or it is assigned elsewhere. */
function variableOf(item: NodePath): NodePath | undefined {
  const variable = is(item, 'ImportSpecifier') ? child(item, 'local') : child(item, 'value');
  const isExported = item.findParent((each) => each.isStatement())?.parentPath?.isExportDeclaration();
  return is(variable, 'Identifier') && !isReassigned(variable as NodePath) && !isExported ? variable : undefined;
}
