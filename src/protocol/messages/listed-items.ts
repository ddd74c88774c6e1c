// Makes cheap copies of listed tools, prompts and resources for middleware, which usually only filters them. A copy's
// nested members are parsed on first read, and an unchanged copy is sent as the JSON that it was made from.

import { isRecord } from '../../util/record.js';
import { joinJson, parseOwnJson, stringifyJson } from './json.js';
import { ORIGIN } from './serialize.js';

export type ListedCopy = Record<string, unknown> & { [ORIGIN]?: Origin };

/** A list item, validated and serialized for one method and era. */
export interface ListedItem {
  readonly method: string;
  readonly era: string;
  readonly json: string;
  /** Its members, with nested ones as JSON text. Undefined if the item cannot be copied lazily. */
  readonly members: { key: string; value: unknown; accessor: PropertyDescriptor | undefined }[] | undefined;
}

interface Origin {
  /** Carried on each copy, so that a server that makes no copies never loads this file. */
  readonly unchangedJson: typeof unchangedJson;
  readonly listed: ListedItem;
  /** The nested members that have been read or set. */
  touched: Map<string, unknown> | undefined;
}

function touchedOf(copy: ListedCopy): Map<string, unknown> {
  const origin = copy[ORIGIN] as Origin;
  origin.touched ??= new Map();
  return origin.touched;
}

/** Makes the lazy getter and setter of a nested member. All copies share them, which keeps them fast in V8. */
function accessorFor(key: string): PropertyDescriptor {
  return {
    enumerable: true,
    configurable: true,
    get(this: ListedCopy): unknown {
      const touched = touchedOf(this);
      if (!touched.has(key)) {
        const member = this[ORIGIN]?.listed.members?.find((each) => each.key === key);
        touched.set(key, parseOwnJson(member?.value as string));
      }
      return touched.get(key);
    },
    set(this: ListedCopy, value: unknown): void {
      touchedOf(this).set(key, value);
    },
  };
}

const NESTED = ['inputSchema', 'outputSchema', 'annotations', 'icons', 'arguments', 'execution', '_meta'];
const ACCESSORS = /* @__PURE__ */ new Map(NESTED.map((key) => [key, accessorFor(key)]));

/** Prepares an item's JSON for copying. `isValid` runs once here, so the copies need no validation. */
export function toListedItem(
  method: string,
  era: string,
  json: string,
  isValid: (item: unknown) => boolean,
): ListedItem {
  const item = parseOwnJson(json);
  const members = Object.entries(item).map(([key, value]) => {
    const accessor = typeof value === 'object' ? ACCESSORS.get(key) : undefined;
    return { key, value: accessor ? stringifyJson(value) : value, accessor };
  });
  const isPlain =
    !('toJSON' in item) && members.every(({ key, value }) => typeof value !== 'object' && key !== '__proto__');
  return { method, era, json, members: isPlain && isValid(item) ? members : undefined };
}

export function copyFrom(listed: ListedItem): unknown {
  if (!listed.members) return parseOwnJson(listed.json);
  const copy: ListedCopy = {};
  for (const { key, value, accessor } of listed.members) {
    if (accessor) Object.defineProperty(copy, key, accessor);
    else copy[key] = value;
  }
  return Object.defineProperty(copy, ORIGIN, { value: { listed, touched: undefined, unchangedJson } });
}

function isUnchanged(copy: ListedCopy, { listed: { members = [] }, touched }: Origin): boolean {
  const keys = Object.keys(copy);
  if (keys.length !== members.length || 'toJSON' in copy) return false;
  return members.every(({ key, value, accessor }, index) => {
    if (keys[index] !== key) return false;
    if (!accessor) return copy[key] === value;
    if (Object.getOwnPropertyDescriptor(copy, key)?.get !== accessor.get) return false;
    return !touched?.has(key) || stringifyJson(touched.get(key)) === value;
  });
}

/** The JSON of a list that holds only unchanged copies which were made for this method and era. */
function unchangedJson(method: string, era: string, list: unknown): string | undefined {
  if (!Array.isArray(list) || list.length === 0) return undefined;
  const texts: string[] = [];
  for (const item of list) {
    const origin = isRecord(item) ? (item as ListedCopy)[ORIGIN] : undefined;
    if (origin?.listed.method !== method || origin.listed.era !== era || !isUnchanged(item, origin)) return undefined;
    texts.push(origin.listed.json);
  }
  return joinJson(texts);
}
