// What `registerTool`, `registerPrompt` and `registerResource` return.

import type { CacheHint } from '../../protocol/revisions.js';
import type { Icon, ToolAnnotations } from '../../protocol/types.js';
import type { UserSchema } from '../../schema/types.js';
import { withoutUndefined } from '../../util/record.js';
import type { AccessOptions } from '../providers/access.js';
import type { ItemKind } from '../providers/provider.js';
import type { AnyCallback, OptionalSchema } from './callbacks.js';
import { createPrompt, type PromptCallback, type PromptConfig, type PromptItem } from './prompt-item.js';
import type { Entry, Registry, RegistryItem } from './registry.js';
import type * as Resources from './resource-item.js';
import { metadataOf, providedResource, type ResourceConfig, type ResourceTemplate } from './resource-item.js';
import type { ToolCallback, ToolConfig } from './tool.js';
import { annotationsOf, createTool, type ItemOptions, type ToolItem } from './tool-item.js';

export type Updates<Config> = { [Field in keyof Config]?: Config[Field] | null } & { enabled?: boolean };

/** A registered tool, prompt, resource or template, and the means to change it. */
abstract class RegisteredItem<Item extends RegistryItem> {
  readonly #registry: Registry;
  readonly #kind: ItemKind;
  #item: Item;
  #enabled = true;
  /** Empty once it is removed. */
  #entries: readonly Entry[];

  constructor(registry: Registry, kind: ItemKind, item: Item) {
    this.#registry = registry;
    this.#kind = kind;
    this.#item = item;
    this.#entries = registry.replace([], kind, item, true);
  }

  get title(): string | undefined {
    return this.#item.config.title;
  }

  get icons(): Icon[] | undefined {
    return this.#item.config.icons;
  }

  get _meta(): Record<string, unknown> | undefined {
    return this.#item.config._meta;
  }

  get enabled(): boolean {
    return this.#enabled;
  }

  set enabled(enabled: boolean) {
    this.change(() => this.#item, enabled);
  }

  // These are bound, since programs pass them as callbacks.
  enable = (): void => this.change(() => this.#item, true);
  disable = (): void => this.change(() => this.#item, false);
  remove = (): void => this.change(() => undefined);

  protected get item(): Item {
    return this.#item;
  }

  /** Replaces the item by what `make` returns, or removes it. If anything throws, nothing changes. */
  protected change(make: (options: ItemOptions) => Item | undefined, enabled = this.#enabled): void {
    if (this.#entries.length === 0) return;
    const item = make(this.#registry.options);
    this.#entries = this.#registry.replace(this.#entries, this.#kind, item, enabled);
    this.#item = item ?? this.#item;
    this.#enabled = enabled;
  }

  /** The callback that an update gives, or else the present one. */
  protected callbackOr(callback: unknown): Item['callback'] {
    if (callback === undefined) return this.#item.callback;
    if (typeof callback === 'function') return callback as AnyCallback;
    throw new TypeError(`The callback of "${this.#entries[0]?.id}" must be a function`);
  }
}

/** In `changes`, undefined keeps a field and null clears it. */
function updated<Config extends object>(config: Config, changes: object): Config {
  const given = Object.entries(withoutUndefined(changes));
  return { ...config, ...Object.fromEntries(given.map(([name, value]) => [name, value ?? undefined])) };
}

/** The handle of a tool. Besides `update`, it has `enabled`, `enable`, `disable` and `remove`. */
export class RegisteredTool extends RegisteredItem<ToolItem> {
  get description(): string | undefined {
    return this.item.config.description;
  }

  get handler(): ToolCallback<UserSchema> | ToolCallback {
    return this.item.callback as ToolCallback;
  }

  get inputSchema(): OptionalSchema {
    return this.item.config.inputSchema;
  }

  get outputSchema(): OptionalSchema {
    return this.item.config.outputSchema;
  }

  get annotations(): ToolAnnotations | undefined {
    return annotationsOf(this.item.config);
  }

  /** Makes every change, or throws and makes none. A null `name` removes the tool. `paramsSchema` is its input schema. */
  update<const Input extends UserSchema = Record<string, unknown>>(
    updates: Updates<Omit<ToolConfig, 'inputSchema' | 'task'>> & {
      name?: string | null;
      paramsSchema?: Input;
      callback?: ToolCallback<Input>;
    },
  ): void {
    const { key, config } = this.item;
    const { name = key, paramsSchema, callback, enabled, ...changes } = updates;
    const isTaskChanged = (changes as ToolConfig).task !== undefined;
    const advice = 'Remove the tool and register it again';
    this.change((options) => {
      if (isTaskChanged) throw new TypeError(`update() cannot change the task option of "${key}". ${advice}`);
      if (name === null) return undefined;
      const next = updated(config, { ...changes, inputSchema: paramsSchema });
      return createTool(name, next, this.callbackOr(callback), options);
    }, enabled);
  }
}

/** The handle of a prompt. Besides `update`, it has `enabled`, `enable`, `disable` and `remove`. */
export class RegisteredPrompt extends RegisteredItem<PromptItem> {
  get description(): string | undefined {
    return this.item.config.description;
  }

  get argsSchema(): OptionalSchema {
    return this.item.config.argsSchema;
  }

  /** Makes every change, or throws and makes none. A null `name` removes the prompt. */
  update<const Args extends UserSchema = Record<string, unknown>>(
    updates: Updates<Omit<PromptConfig, 'argsSchema'>> & {
      name?: string | null;
      argsSchema?: Args;
      callback?: PromptCallback<Args>;
    },
  ): void {
    const { name = this.item.key, callback, enabled, ...changes } = updates;
    this.change((options) => {
      if (name === null) return undefined;
      return createPrompt(name, updated(this.item.config, changes), this.callbackOr(callback), options);
    }, enabled);
  }
}

type ResourceUpdates = Updates<AccessOptions & { title: string; cacheHint: CacheHint }> & {
  metadata?: Resources.ResourceMetadata;
};

/** New metadata clears the fields that it lacks. The title is a field of the handle, and stays. */
function updatedResource(config: ResourceConfig, { metadata, ...changes }: ResourceUpdates): ResourceConfig {
  const cleared = { description: null, mimeType: null, size: null, annotations: null, icons: null, _meta: null };
  return updated(config, { ...(metadata && { ...cleared, ...metadata }), ...changes });
}

/** The handle of a resource. Besides `update`, it has `enabled`, `enable`, `disable` and `remove`. */
export class RegisteredResource extends RegisteredItem<Resources.ResourceItem> {
  get name(): string {
    return this.item.name;
  }

  get metadata(): Resources.ResourceMetadata {
    return metadataOf(this.item.config);
  }

  get readCallback(): Resources.ReadResourceCallback {
    return this.item.callback;
  }

  /** Makes every change, or throws and makes none. A null `uri` removes the resource. */
  update(
    updates: ResourceUpdates & { name?: string; uri?: string | null; callback?: Resources.ReadResourceCallback },
  ): void {
    const { name = this.name, uri = this.item.key, callback, enabled, ...changes } = updates;
    this.change(() => {
      if (uri === null) return undefined;
      return providedResource(name, uri, updatedResource(this.item.config, changes), this.callbackOr(callback));
    }, enabled);
  }
}

/** The handle of a template. Besides `update`, it has `enabled`, `enable`, `disable` and `remove`. */
export class RegisteredResourceTemplate extends RegisteredItem<Resources.TemplateItem> {
  get resourceTemplate(): ResourceTemplate {
    return this.item.template;
  }

  get metadata(): Resources.ResourceMetadata {
    return metadataOf(this.item.config);
  }

  get readCallback(): Resources.ReadResourceTemplateCallback {
    return this.item.callback;
  }

  /** Makes every change, or throws and makes none. A null `name` removes the template. */
  update(
    updates: ResourceUpdates & {
      name?: string | null;
      template?: ResourceTemplate;
      callback?: Resources.ReadResourceTemplateCallback;
    },
  ): void {
    const { name = this.item.name, template = this.resourceTemplate, callback, enabled, ...changes } = updates;
    this.change(() => {
      if (name === null) return undefined;
      if (typeof template === 'string') throw new TypeError(`The template of "${name}" must be a ResourceTemplate`);
      return providedResource(name, template, updatedResource(this.item.config, changes), this.callbackOr(callback));
    }, enabled);
  }
}
