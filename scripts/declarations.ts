import { existsSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse } from '@babel/parser';
import type { Identifier, Node, Statement, StringLiteral } from '@babel/types';

/** The statements that declare one name: several for overloads, or for a constant and its type. */
export interface Declaration {
  text: string;
  statements: Statement[];
}

/** Each export of a module with its declaration, which is undefined where it belongs to another package. */
export type Exports = Map<string, Declaration | undefined>;

const modules = new Map<string, Exports>();

/** What a TypeScript source or declaration file exports, values and types alike. */
export function exportsOf(file: string): Exports {
  const known = modules.get(file);
  if (known) return known;
  const exports: Exports = new Map();
  modules.set(file, exports);

  const text = readFileSync(file, 'utf8');
  const dts = /\.d\.m?ts$/.test(file);
  const { body } = parse(text, {
    sourceType: 'module',
    errorRecovery: true,
    plugins: [['typescript', { dts }]],
  }).program;
  const from = (source: StringLiteral): Exports => {
    const base = resolve(dirname(file), source.value.replace(/\.js$/, ''));
    const target = source.value.startsWith('.') && [`${base}.ts`, `${base}.d.ts`].find(existsSync);
    return target ? exportsOf(target) : new Map();
  };
  const local = (name: string): Declaration | undefined => {
    for (const node of body.filter((each) => each.type === 'ImportDeclaration')) {
      const specifier = node.specifiers.find(({ local }) => local.name === name);
      if (specifier?.type === 'ImportSpecifier') return from(node.source).get(nameOf(specifier.imported));
    }
    return { text, statements: body.filter((statement) => namesIn(unwrap(statement)).includes(name)) };
  };

  for (const node of body) {
    if (node.type === 'ExportAllDeclaration') {
      for (const [name, declaration] of from(node.source)) if (!exports.has(name)) exports.set(name, declaration);
    } else if (node.type === 'ExportNamedDeclaration') {
      for (const name of namesIn(unwrap(node))) exports.set(name, local(name));
      for (const { exported, ...specifier } of node.specifiers) {
        const name = 'local' in specifier ? nameOf(specifier.local) : '';
        exports.set(nameOf(exported), node.source ? from(node.source).get(name) : local(name));
      }
    }
  }
  return exports;
}

/** A statement without its `export`. */
export function unwrap(statement: Statement): Node {
  return (statement.type === 'ExportNamedDeclaration' && statement.declaration) || statement;
}

export function namesIn(node: Node): string[] {
  const ids = node.type === 'VariableDeclaration' ? node.declarations.map(({ id }) => id) : ['id' in node && node.id];
  return ids.flatMap((id) => (id && id.type === 'Identifier' ? [id.name] : []));
}

function nameOf(node: Identifier | StringLiteral): string {
  return node.type === 'Identifier' ? node.name : node.value;
}
