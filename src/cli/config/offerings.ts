// Lists a server's tools, prompts and resources, leaving out those that its entry in a host's file disables.
import type { Client } from '../../client/client.js';
import { filterOf } from '../../gateway/filter.js';
import type { Target } from '../../host/config/target.js';
import { omittedFrom } from '../../protocol/conventions/meta-keys.js';
import { METHOD_NOT_FOUND } from '../../protocol/errors.js';
import type { ItemKind, Prompt, Resource, ResourceTemplateType, Result, Tool } from '../../server/index.js';

export class Offerings {
  /** What the server says that it has left out of the lists read so far. */
  readonly omitted: string[] = [];
  readonly allows: (key: string, kind: ItemKind) => boolean;
  readonly #client: Client;
  readonly #options: { signal: AbortSignal };

  constructor(client: Client, target: Target, signal: AbortSignal) {
    this.allows = filterOf(target) ?? (() => true);
    this.#client = client;
    this.#options = { signal };
  }

  async tools(): Promise<Tool[]> {
    const list = await this.#read(this.#client.listTools(undefined, this.#options));
    return list?.tools.filter(({ name }) => this.allows(name, 'tools')) ?? [];
  }

  async prompts(): Promise<Prompt[]> {
    const list = await this.#read(this.#client.listPrompts(undefined, this.#options));
    return list?.prompts.filter(({ name }) => this.allows(name, 'prompts')) ?? [];
  }

  async resources(): Promise<Resource[]> {
    const list = await this.#read(this.#client.listResources(undefined, this.#options));
    return list?.resources.filter(({ uri }) => this.allows(uri, 'resources')) ?? [];
  }

  async resourceTemplates(): Promise<ResourceTemplateType[]> {
    const list = await this.#read(this.#client.listResourceTemplates(undefined, this.#options));
    return list?.resourceTemplates.filter(({ uriTemplate }) => this.allows(uriTemplate, 'resources')) ?? [];
  }

  /** Awaits a list. "Method not found" counts as empty, since many servers declare resources but lack templates. */
  async #read<List extends Result>(request: Promise<List>): Promise<List | undefined> {
    try {
      const list = await request;
      this.omitted.push(...omittedFrom(list));
      return list;
    } catch (error) {
      if (Object(error).code !== METHOD_NOT_FOUND) throw error;
      return undefined;
    }
  }
}
