/** Rewrites tests that replace an McpServer's `.tool()` with a spy, and read the handler from its recorded calls. */
import type { NodePath } from '@babel/traverse';
import { accessOn, objectOf, outermost, parameterOf } from '../analysis/expressions.js';
import type { ProjectIndex } from '../analysis/project-index.js';
import { CALLS, child, children, is, MEMBERS, nameOf, parentOf } from '../analysis/syntax.js';
import { traceType, v1Name } from '../analysis/trace.js';
import { manual } from '../report.js';
import { referencesTo, type Source, sourceOf } from '../source.js';
import { REGISTER, type Shorthand, shorthandRemedy } from './registrations.js';

const LIST_METHODS = /^(find|findLast|findIndex|filter|map|flatMap|some|every|forEach)$/;

/** Rewrites a file's spies. `shorthands`, the rewritten calls, show what each position of a recorded call held. */
export function rewriteServerSpies(source: Source, projectIndex: ProjectIndex, shorthands: Shorthand[]): void {
  for (const [method, register] of REGISTER) {
    const spies = source.all('ObjectProperty').filter((each) => nameOf(each) === method && isSpyOnServer(each));
    if (spies.length === 0) continue;
    const forms = shorthands.filter((each) => each.method === method).map(({ keys }) => keys);
    const calls = new RecordedCalls(method, forms);
    for (const spy of spies) {
      source.renameKey(spy, register);
      if (child(spy, 'value.arguments.0')) calls.report(spy);
    }
    for (const access of source.all(...MEMBERS)) {
      if (nameOf(access) !== method || outermost(access).key === 'callee') continue;
      const holder = nameOf(objectOf(access));
      const isSpy = holder !== undefined && spies.some((spy) => holderOf(spy) === holder);
      if (!isSpy && projectIndex.kindOfReceiver(access) !== 'McpServer') continue;
      source.renameKey(access, register);
      calls.followSpy(access);
    }
  }
}

function holderOf(property: NodePath): string | undefined {
  const statement = parentOf(outermost(parentOf(property)));
  return nameOf(child(statement, 'id') ?? child(statement, 'left'));
}

/** Whether a property is `jest.fn()` or `vi.fn()` in an object that is cast to McpServer, or is named like a server. */
function isSpyOnServer(property: NodePath): boolean {
  const callee = child(property, 'value.callee');
  if (nameOf(callee) !== 'fn' || !/^(vi|jest)$/.test(nameOf(objectOf(callee)) ?? '')) return false;
  const type = child(outermost(parentOf(property)), 'typeAnnotation');
  return v1Name(traceType(type)) === 'McpServer' || /server$/i.test(holderOf(property) ?? '');
}

/** Follows a spy to the places that read its calls, which now hold a name, an options object and a callback. */
class RecordedCalls {
  readonly #method: string;
  readonly #forms: string[][];

  constructor(method: string, forms: string[][]) {
    this.#method = method;
    this.#forms = forms;
  }

  report(where: NodePath): void {
    const problem = `This reads the arguments of .${this.#method}() by position.`;
    sourceOf(where).note(where, manual(problem, shorthandRemedy(this.#method)));
  }

  followSpy(spy: NodePath): void {
    const holder = parentOf(outermost(spy));
    const wrapper = is(holder, ...CALLS) ? nameOf(child(holder, 'callee')) : undefined;
    const access = accessOn(wrapper ? holder : spy);
    const name = nameOf(access) ?? '';
    const record = access && name === 'mock' ? accessOn(access) : undefined;
    if (record && nameOf(record) === 'calls') this.#followList(record);
    else if (record && nameOf(record) === 'lastCall') this.#followCall(record);
    else if (/CalledWith$|^mockImplementation/.test(name)) this.report(spy);
    else if (wrapper === 'mocked' || !wrapper) for (const use of usesOf(wrapper ? holder : spy)) this.followSpy(use);
  }

  #followList(list: NodePath): void {
    for (const use of usesOf(list)) this.#followList(use);
    const loop = parentOf(outermost(list));
    if (is(loop, 'ForOfStatement')) this.#followTarget(child(loop, 'left.declarations.0.id'));
    const access = accessOn(list);
    if (!access) return;
    const name = nameOf(access);
    if (name === undefined) this.#followCall(access);
    const call = parentOf(access);
    if (LIST_METHODS.test(name ?? '')) this.#followTarget(parameterOf(child(call, 'arguments.0'), 0));
    if (name === 'filter') this.#followList(call);
    else if (/^(find|findLast|at)$/.test(name ?? '')) this.#followCall(call);
  }

  #followCall(call: NodePath): void {
    const holder = parentOf(outermost(call));
    if (is(holder, 'VariableDeclarator')) this.#followTarget(child(holder, 'id'));
    const index = child(accessOn(call), 'property');
    if (!index?.isNumericLiteral() || index.node.value === 0) return;
    const key = this.#keyAt(index.node.value, nameOf(child(parentOf(outermost(parentOf(index))), 'id')));
    if (!key) this.report(index);
    else {
      const source = sourceOf(call);
      source.replace(index.node, key === 'callback' ? '2' : '1');
      if (key !== 'callback') source.wrap(parentOf(index).node, '', `.${key}`);
    }
  }

  #followTarget(target: NodePath | undefined): void {
    if (target?.isIdentifier()) for (const reference of referencesTo(target)) this.#followCall(reference);
    if (!target?.isArrayPattern() || target.node.elements.length < 2) return;
    const source = sourceOf(target);
    const [name = '', ...rest] = children(target, 'elements').map(({ node }) => (node ? source.textOf(node) : ''));
    const taken = rest.flatMap((text, index) => (text ? [{ text, key: this.#keyAt(index + 1, text) }] : []));
    if (target.node.typeAnnotation || taken.some(({ text, key }) => !key || text.startsWith('...'))) {
      this.report(target);
      return;
    }
    const options = taken.flatMap(({ text, key }) =>
      key === 'callback' ? [] : key === text ? text : `${key}: ${text}`,
    );
    const callback = taken.filter(({ key }) => key === 'callback').map(({ text }) => text);
    source.replace(
      target.node,
      `[${[name, options.length > 0 ? `{ ${options.join(', ')} }` : '', ...callback].join(', ')}]`,
    );
  }

  /** What a position held in the project's calls. Where they differ, the name of the variable that takes it decides. */
  #keyAt(index: number, variable = ''): string | undefined {
    const keys = [...new Set(this.#forms.flatMap((form) => form[index] ?? []))];
    if (keys.length === 1) return keys[0];
    const hint = /handler|callback|^(cb|fn)$/i.test(variable) ? /callback/ : /schema|shape/i.test(variable) && /Schema/;
    return keys.find((key) => (hint ? hint.test(key) : key === variable));
  }
}

/** The uses of the variable that a value initialises. */
function usesOf(value: NodePath): NodePath[] {
  const variable = child(parentOf(outermost(value)), 'id');
  return variable?.isIdentifier() && outermost(value).key === 'init' ? referencesTo(variable) : [];
}
