// The path from a name to its item, which may lead through servers that are mounted on one another.

import { INVALID_PARAMS, ProtocolError, ResourceNotFoundError } from '../../protocol/errors.js';
import type { JSONRPCRequest } from '../../protocol/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { ServerContext, ToolInfo } from '../context.js';
import type { ServerCore } from '../request/server-core.js';
import type { ItemKind, ProvidedItems, ProvidedTool, Provider, TaskSettings } from './provider.js';
import { ITEM_KINDS } from './provider.js';

/** Finds the items of one server. `Router` implements it. */
export interface ItemFinder {
  readonly server: ServerCore;
  /** The item with this key for this caller. Its guards have not been checked. */
  find<Kind extends ItemKind>(kind: Kind, key: string, ctx: ServerContext): MaybePromise<Found<Kind> | undefined>;
  /** The item with this key, if exactly one provider knows it without a caller. */
  findKnown<Kind extends ItemKind>(kind: Kind, key: string): Found<Kind> | undefined;
}

/** An item, and the provider that has it. */
export interface Found<Kind extends ItemKind = ItemKind> {
  readonly provider: Provider;
  readonly item: ProvidedItems[Kind];
}

/** Under this key, an item of a mounted server says where it really is. Transforms copy it with the item. */
export const MOUNTED = Symbol('mounted');

export function mountOf(item: object): { finder: ItemFinder; key: string } | undefined {
  return (item as { [MOUNTED]?: ReturnType<typeof mountOf> })[MOUNTED];
}

/** An item's entry in each server, from the outermost to its owner. Empty if any needs a caller to find it. */
export function knownRoute<Kind extends ItemKind>(finder: ItemFinder, kind: Kind, key: string): Found<Kind>[] {
  const found = finder.findKnown(kind, key);
  const mount = found && mountOf(found.item);
  if (!mount) return found ? [found] : [];
  const rest = knownRoute(mount.finder, kind, mount.key);
  return rest.length > 0 ? [found, ...rest] : [];
}

/** A tool whose handler runs in this server. */
export interface LocalTool extends ProvidedTool {
  /** Its JSON Schema, which is cheaper to make than its whole definition. */
  readonly inputJson?: () => MaybePromise<object | undefined>;
  readonly task?: LocalTask;
  readonly timeoutMs?: number;
  /** A ready-made `ctx.tool` without scopes. It is valid only while the item still has this `definition`. */
  readonly described?: { info: ToolInfo; definition: ProvidedTool['definition'] };
}

export interface LocalTask extends TaskSettings {
  readonly before?: (first: never, ctx: ServerContext) => unknown;
  /** Whether a call's arguments would pass as they are. */
  accepts(request: JSONRPCRequest): MaybePromise<boolean>;
}

/** The task settings of a known tool, also of one on a mounted server. */
export function knownTask(finder: ItemFinder, name: string): LocalTask | undefined {
  return (knownRoute(finder, 'tools', name).at(-1)?.item as LocalTool | undefined)?.task;
}

export function itemNotFound(kind: ItemKind, key: string): ProtocolError {
  if (kind === 'resources') return new ResourceNotFoundError(key);
  return new ProtocolError(INVALID_PARAMS, `${ITEM_KINDS[kind].noun} ${key.slice(0, 200)} not found`);
}

export function nameCollision(kind: ItemKind, name: string): ProtocolError {
  return new ProtocolError(INVALID_PARAMS, `Two ${kind} have the name ${name}, so neither is served`);
}
