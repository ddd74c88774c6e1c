import type { ClientCapabilities } from '../protocol/types.js';
import type {
  McpServer,
  OptionalSchema,
  ReadResourceCallback,
  RegisteredResource,
  RegisteredTool,
  ResourceConfig,
  ToolCallback,
  ToolConfig,
} from '../server/index.js';

export const EXTENSION_ID = 'io.modelcontextprotocol/ui';
export const RESOURCE_MIME_TYPE = 'text/html;profile=mcp-app';
/** Where older hosts look for `_meta.ui.resourceUri`. */
export const RESOURCE_URI_META_KEY = 'ui/resourceUri';

interface AppToolMeta extends Record<string, unknown> {
  ui?: { resourceUri?: string; visibility?: ('model' | 'app')[]; [setting: string]: unknown };
  [RESOURCE_URI_META_KEY]?: string;
}

/**
 * Registers a tool whose result a host shows in the page at `_meta.ui.resourceUri`.
 *
 * @example
 * registerAppTool(server, 'time', { _meta: { ui: { resourceUri: 'ui://clock/page' } } }, () => new Date().toISOString());
 */
export function registerAppTool<
  const Input extends OptionalSchema = undefined,
  const Output extends OptionalSchema = undefined,
  Prepared = undefined,
>(
  server: Pick<McpServer, 'registerTool'>,
  name: string,
  config: ToolConfig<Input, Output, Prepared> & { _meta: AppToolMeta },
  callback: NoInfer<ToolCallback<Input, Output, Prepared>>,
): RegisteredTool {
  const { ui, [RESOURCE_URI_META_KEY]: olderUri }: AppToolMeta = config._meta;
  const resourceUri = ui?.resourceUri ?? olderUri;
  const forEveryHost = resourceUri && { ui: { ...ui, resourceUri }, [RESOURCE_URI_META_KEY]: resourceUri };
  const _meta = { ...config._meta, ...forEveryHost };
  return server.registerTool<Input, Output, Prepared>(name, { ...config, _meta }, callback);
}

/**
 * Registers the page of an app, at a `ui://` URI.
 *
 * @example
 * registerAppResource(server, 'clock', 'ui://clock/page', {}, (uri) => ({
 *   contents: [{ uri: uri.href, mimeType: RESOURCE_MIME_TYPE, text: html }],
 * }));
 */
export function registerAppResource(
  server: Pick<McpServer, 'registerResource'>,
  name: string,
  uri: string,
  config: ResourceConfig,
  callback: ReadResourceCallback,
): RegisteredResource {
  return server.registerResource(name, uri, { mimeType: RESOURCE_MIME_TYPE, ...config }, callback);
}

/** What a host can show, from `ctx.client.capabilities`. Undefined if it shows no apps. */
export function getUiCapability(
  capabilities: ClientCapabilities | null | undefined,
): { mimeTypes?: string[] } | undefined {
  return capabilities?.extensions?.[EXTENSION_ID];
}
