import type { BaseMetadata } from './types.js';

/** The name to show a user for a tool, prompt or resource: its title if it has one, or else its name. */
export function getDisplayName(item: BaseMetadata & { annotations?: { title?: string } | object }): string {
  return item.title || (item.annotations as { title?: string } | undefined)?.title || item.name;
}

/** The tool names that the APIs of Anthropic, OpenAI and Gemini all take. */
export const PORTABLE_TOOL_NAME: RegExp = /^[A-Za-z_][\w-]{0,63}$/;

/** The argument names that Anthropic's API accepts. It rejects a request with any other. */
export const PORTABLE_ARGUMENT_NAME: RegExp = /^[\w.-]{1,64}$/;
