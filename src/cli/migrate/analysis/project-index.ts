import type { NodePath } from '@babel/traverse';
import type { Comment, Node } from '@babel/types';
import { type Export, officialModule, type Side, targetOf } from '../names.js';
import type { Project } from '../project.js';
import { manual } from '../report.js';
import { groupBy, type Source, sourceOf } from '../source.js';
import { annotationOf, objectOf, parametersOf, returnedBy, unwrap } from './expressions.js';
import { CALLS, child, childNamed, is, nameOf, parentOf, stringOf } from './syntax.js';
import { type Origin, trace, traceType, v1Name } from './trace.js';

/** What an object is: one of v1's classes, something else, or `undefined` where the code does not show. */
export type Kind = 'McpServer' | 'Server' | 'Client' | 'other' | undefined;

type PackageFacts = { modules: string[]; hasRouter: boolean };

const ROUTER_CALL = /\bmcpAuthRouter\b/;
const MAX_DEPTH = 6;
const ROUTER = /^sdk\/server\/auth\/(handlers|providers)/;

/** The string literals of a file that name an official module. */
export function officialSpecifiers(source: Source): { literal: NodePath; module: string }[] {
  return source.all('StringLiteral', 'TemplateLiteral').flatMap((literal) => {
    const module = officialModule(stringOf(literal));
    return module ? [{ literal, module }] : [];
  });
}

/** Answers questions that span files: which modules a package imports, who calls a function, what an object is. */
export class ProjectIndex {
  readonly v1Sources: Source[];
  readonly #calls: Map<Node | undefined, NodePath[]>;
  readonly #modules: Map<Source, string[]>;
  /** By package folder: the official modules that it imports, and whether it runs v1's authorization server. */
  readonly #packages = new Map<string, PackageFacts>();

  constructor(project: Project) {
    const sources = [...project.sources.values()];
    this.v1Sources = sources.filter(({ name }) => project.isV1(name));
    this.#modules = new Map(sources.map((each) => [each, officialSpecifiers(each).map(({ module }) => module)]));
    for (const [folder, files] of groupBy(sources, ({ name }) => project.folderOf(name))) {
      const modules = [...new Set(files.flatMap((file) => this.#modules.get(file) ?? []))];
      const hasRouter = modules.some((each) => ROUTER.test(each)) || files.some(({ text }) => ROUTER_CALL.test(text));
      this.#packages.set(folder, { modules, hasRouter });
    }
    const calls = this.v1Sources.flatMap((source) => source.all(...CALLS, 'NewExpression'));
    this.#calls = groupBy(calls, (call) => calledBy(call)?.node);
  }

  /** Whether the package of a file imports an official module that matches. */
  uses(source: Source, pattern: RegExp): boolean {
    return this.#packageOf(source).modules.some((module) => pattern.test(module));
  }

  /** Whether a file should import shared names from `mcpwire/server` or `mcpwire/client`. */
  sideOf(source: Source): Side {
    const own = this.#modules.get(source)?.filter((module) => /^(sdk\/)?(server|client)/.test(module)) ?? [];
    const modules = own.length > 0 ? own : this.#packageOf(source).modules;
    const has = (side: Side): boolean => modules.some((module) => module.includes(side));
    return has('client') && !has('server') ? 'client' : 'server';
  }

  /** Whether an auth module stays on v1. Its authorization server recognises only v1's error classes. */
  keepsAuth(source: Source, module: string): boolean {
    return this.#packageOf(source).hasRouter && /^sdk\/server\/auth\/(?!types)/.test(module);
  }

  /** Where a module's export is after the migration. An official one that mcpwire lacks stays, and is reported. */
  locate(source: Source, specifier: string, name: string, where: NodePath | Comment): Export {
    const module = officialModule(specifier);
    if (!module) return { entry: specifier, name };
    const target = targetOf(module, this.keepsAuth(source, module) ? 'mcpAuthRouter' : name, this.sideOf(source));
    if ('entry' in target) return { ...target, entry: (specifier.startsWith('npm:') ? 'npm:' : '') + target.entry };
    source.note(where, manual(`${name || specifier} stays on the official package.`, target.remedy), specifier);
    return { entry: specifier, name };
  }

  /** What the project's calls pass for a parameter. */
  argumentsFor(parameter: NodePath): NodePath[] {
    const fn = parameter.getFunctionParent();
    const index = parametersOf(fn ?? undefined).indexOf(parameter);
    const calls = (fn && index >= 0 && this.#calls.get(fn.node)) || [];
    return calls.flatMap((call) => child(call, `arguments.${index}`) ?? []);
  }

  /** The kind of a method's receiver. Where the code does not show it, the receiver's name decides. */
  kindOfReceiver(access: NodePath | undefined): Kind {
    const receiver = objectOf(access);
    if (!receiver) return 'other';
    const isNamedServer = /server$|^mcp$/i.test(nameOf(unwrap(receiver)) ?? '');
    const guess = isNamedServer && this.uses(sourceOf(receiver), /^sdk\/server\/mcp$/) ? 'McpServer' : undefined;
    return this.kindOf(receiver) ?? guess;
  }

  kindOf(expression: NodePath | undefined): Kind {
    const kind = this.#kindOf(expression, 0);
    return kind === 'v2' ? 'other' : kind;
  }

  /** Whether an object is a server or a client of v1 or v2, or the prototype of one. */
  isSdkObject(expression: NodePath | undefined): boolean {
    const inner = expression && unwrap(expression);
    return (this.#kindOf(nameOf(inner) === 'prototype' ? objectOf(inner) : inner, 0) ?? 'other') !== 'other';
  }

  #kindOf(expression: NodePath | undefined, depth: number): Kind | 'v2' {
    if (!expression || depth > MAX_DEPTH) return undefined;
    const inner = unwrap(expression);
    const owner = nameOf(inner) === 'server' ? this.#kindOf(objectOf(inner), depth + 1) : undefined;
    if (owner === 'McpServer' || owner === 'v2') return owner === 'v2' ? owner : 'Server';
    return this.#kindAt(trace(inner), depth + 1);
  }

  #kindAt(origin: Origin, depth: number): Kind | 'v2' {
    const { path } = origin;
    const name = v1Name(origin);
    if (name === 'McpServer' || name === 'Server' || name === 'Client') return name;
    if (name === 'McpServer.server') return 'Server';
    if (origin.module && /^(McpServer(\.server)?|Server|Client)$/.test(origin.name ?? '')) return 'v2';
    if (!path || depth > MAX_DEPTH) return origin.foreign || origin.module ? 'other' : undefined;
    if (is(path, 'NewExpression')) return this.#kindOf(child(path, 'callee'), depth);
    if (path.isClass()) return child(path, 'superClass') ? this.#kindOf(child(path, 'superClass'), depth) : 'other';
    if (is(path, 'ObjectExpression', 'TSTypeLiteral', 'TSInterfaceDeclaration')) return 'other';
    if (is(path, ...CALLS)) {
      const { path: fn, foreign } = trace(child(path, 'callee'));
      const declared = this.#kindAt(traceType(child(fn, 'returnType.typeAnnotation')), depth + 1);
      return foreign ? 'other' : (declared ?? this.#kindOf(fn?.isFunction() ? returnedBy(fn) : undefined, depth));
    }
    const declared = annotationOf(path) && this.#kindAt(traceType(annotationOf(path)), depth + 1);
    if (declared || !is(path, 'Identifier')) return declared;
    // A server that another library passes to a callback was made with the official SDK, so it is not migrated.
    const fn = path.getFunctionParent();
    if (fn?.listKey === 'arguments' && trace(child(parentOf(fn), 'callee')).foreign) return 'other';
    const kinds = this.argumentsFor(path).map((argument) => this.#kindOf(argument, depth + 1));
    return kinds.find((kind) => kind && kind !== 'other') ?? (kinds.includes(undefined) ? undefined : kinds[0]);
  }

  #packageOf({ project, name }: Source): PackageFacts {
    return this.#packages.get(project.folderOf(name)) as PackageFacts;
  }
}

/** The function, constructor or function type of the project that a call runs. */
export function calledBy(call: NodePath): NodePath | undefined {
  const { path } = trace(child(call, 'callee'));
  if (path?.isClass()) return childNamed(child(path, 'body'), 'body', 'constructor');
  return path?.isFunction() || is(path, 'TSMethodSignature') ? path : traceType(annotationOf(path)).path;
}
