import type { BaseMetadata } from './types.js';

/** The name to show a person. */
export function getDisplayName(item: BaseMetadata & { annotations?: { title?: string } | object }): string {
  return item.title || (item.annotations as { title?: string } | undefined)?.title || item.name;
}
