// Shows a tool as a resource, and a resource as a tool. The derived item only translates: it makes the request of the
// original, so the two share a handler, validation, middleware and guards.

import { textOf } from '../../protocol/conventions/tool-data.js';
import { INTERNAL_ERROR, INVALID_PARAMS, ProtocolError } from '../../protocol/errors.js';
import type * as Spec from '../../protocol/types.js';
import type { Variables } from '../../protocol/uri-template/parse.js';
import { UriTemplate } from '../../protocol/uri-template/template.js';
import { isZod3 } from '../../protocol/zod/internals.js';
import { fieldsOf } from '../../schema/completable.js';
import type { JsonSchema } from '../../schema/types.js';
import { andThen, isPromise, orUndefined } from '../../util/maybe-promise.js';
import { memoizeLast } from '../../util/memo.js';
import type { ServerContext } from '../context.js';
import type { ScopeChallengeHandler } from '../providers/access.js';
import { itemsWithKey, listIn, resolveIn } from '../providers/lookup.js';
import { runNestedOn } from '../providers/nested.js';
import { NO_ITEMS, type ProvidedTool, type Provider } from '../providers/provider.js';
import { transform } from '../providers/transforms.js';
import { invocationOf } from '../request/invocation.js';
import { checkResult, isInterim } from '../request/result.js';
import type { ServerCore } from '../request/server-core.js';
import { providedResource, type ResourceItem, ResourceTemplate, type TemplateItem } from './resource-item.js';
import { createTool, InvalidArgumentsError, type ItemOptions, type ToolItem } from './tool-item.js';

export type ReadResult = Spec.ReadResourceResult | Spec.InputRequiredResult;

async function runAs(server: ServerCore, ctx: ServerContext, method: string, params: object): Promise<Spec.Result> {
  const { id, _meta } = ctx.mcpReq;
  const request: Spec.JSONRPCRequest = { jsonrpc: '2.0', id, method, params: { ...params, _meta } };
  // The derived item does no work of its own, so the original's guards may still challenge the caller.
  invocationOf(ctx).state.unmarkBegun();
  const result = await runNestedOn(server, request, ctx);
  checkResult(request, result);
  return result;
}

/** The resource or template at which a tool with the `resource` option is read. */
export function toolAsResource(server: ServerCore, tool: ToolItem, pattern: string): ResourceItem | TemplateItem {
  const { title, description, icons, visible, scopes, scopeChallenge, outputSchema } = tool.config;
  const mimeType = outputSchema && 'application/json';
  const { key, input } = tool;
  const uriTemplate = new UriTemplate(pattern);
  // Variables can only be sent as text, so they are converted whatever `strictArguments` says.
  const callFor = async (variables: Variables): Promise<Spec.CallToolRequestParams> => ({
    name: key,
    arguments: ((await input?.repair(variables)) ?? variables) as Variables,
  });
  // A subscription or a completion never calls the tool, so its challenge is asked here, about the call of that URI.
  const challenge: ScopeChallengeHandler = async ({ request, authInfo }) => {
    const params = await callFor(uriTemplate.match(String(request.params?.uri)) ?? {});
    return scopeChallenge?.({ request: { ...request, method: 'tools/call', params }, authInfo });
  };
  const config = { title, description, icons, mimeType, visible, scopes, scopeChallenge: scopeChallenge && challenge };

  const read = async (url: URL, variables: Variables, ctx: ServerContext): Promise<ReadResult> => {
    try {
      return toContents(url.href, await runAs(server, ctx, 'tools/call', await callFor(variables)));
    } catch (error) {
      throw error instanceof InvalidArgumentsError ? new ProtocolError(INVALID_PARAMS, error.message) : error;
    }
  };
  if (!UriTemplate.isTemplate(pattern)) return providedResource(key, pattern, config, (url, ctx) => read(url, {}, ctx));
  checkVariables(tool, uriTemplate);
  const complete = Object.fromEntries(uriTemplate.variableNames.map((each) => [each, input?.completer(each)]));
  return providedResource(key, new ResourceTemplate(uriTemplate, { complete } as object), config, read);
}

/** Throws if a variable of a tool's `resource` is not one of its arguments. */
function checkVariables(tool: ToolItem, template: UriTemplate): void {
  const names = argumentNames(tool);
  const wrong = names && template.variableNames.find((variable) => !names.includes(variable));
  if (!wrong) return;
  const known = names.length > 0 ? `Its arguments are ${names.join(', ')}` : 'It has no arguments';
  throw new TypeError(`{${wrong}} in the resource ${template} is not an argument of the tool "${tool.key}". ${known}`);
}

/** A tool's argument names. Undefined if its schema allows others too, or cannot be converted to JSON Schema. */
function argumentNames({ input, config: { inputSchema = {} } }: ToolItem): string[] | undefined {
  if (!input) return [];
  const json = orUndefined(() => input.toJson('input')) ?? {};
  if (isPromise(json)) {
    // Zod 3 is converted asynchronously, so the names come from its fields.
    const names = Object.keys(isZod3(inputSchema) ? fieldsOf(inputSchema) : inputSchema);
    return names.length > 0 && !names.includes('~standard') ? names : undefined;
  }
  const openKeywords = ['additionalProperties', 'patternProperties', 'allOf', 'anyOf', 'oneOf', '$ref'];
  return openKeywords.some((key) => json[key]) || !json.properties ? undefined : Object.keys(json.properties);
}

/** A tool's result as the contents of a resource. */
export function toContents(uri: string, result: Spec.Result): ReadResult {
  if (isInterim(result)) return result as Spec.InputRequiredResult;
  const { content = [], structuredContent, isError } = result as Spec.CallToolResult;
  if (isError) throw new ProtocolError(INTERNAL_ERROR, textOf({ content }) || `Reading ${uri} failed`);
  if (structuredContent !== undefined) {
    return { contents: [{ uri, mimeType: 'application/json', text: JSON.stringify(structuredContent) }] };
  }
  const contents = content.map((block) => {
    if (block.type === 'resource') return block.resource;
    if (block.type === 'text') return { uri, mimeType: 'text/plain', text: block.text };
    if (block.type === 'resource_link') return { uri, mimeType: 'text/uri-list', text: block.uri };
    return { uri, mimeType: block.mimeType, blob: block.data };
  });
  return { contents };
}

/** The read-only tool for a resource or template. */
export function resourceAsTool(server: ServerCore, item: ResourceItem | TemplateItem, options: ItemOptions): ToolItem {
  const { title, description = `Read ${item.key}`, icons } = item.config;
  const template = 'template' in item ? item.template.uriTemplate : undefined;
  const inputSchema = variablesSchema(template);
  const { visible, scopes } = item;
  const config = { title, description, inputSchema, annotations: { readOnlyHint: true }, icons, visible, scopes };
  const read = async (variables: Variables, ctx: ServerContext): Promise<Spec.Result> => {
    const result = await runAs(server, ctx, 'resources/read', { uri: template?.expand(variables) ?? item.key });
    return isInterim(result) ? result : { content: (result as Spec.ReadResourceResult).contents.map(toBlock) };
  };
  // Hosts take fewer characters in a tool's name than in a resource's.
  return createTool(item.name.replace(/[^\w-]+/g, '_').slice(0, 64), config, read, options);
}

/** A transform that adds a read-only tool for each resource and template that was made by `providedResource`. */
export function withResourcesAsTools(server: ServerCore, provider: Provider, options: ItemOptions): Provider {
  const join = memoizeLast(([tools = [], ...resources]: (readonly object[])[]) => {
    const readable = resources.flat().filter((item) => 'callback' in item) as (ResourceItem | TemplateItem)[];
    return [...(tools as ProvidedTool[]), ...readable.map((item) => resourceAsTool(server, item, options))];
  });
  const withDerived = (tools: readonly ProvidedTool[] = NO_ITEMS): readonly ProvidedTool[] =>
    join([tools, provider.resources?.known?.() ?? NO_ITEMS, provider.resourceTemplates?.known?.() ?? NO_ITEMS]);
  const own = provider.tools;
  const known = (): readonly ProvidedTool[] => withDerived(own?.known?.());
  return {
    ...transform(provider, (source) => source),
    tools: {
      list: (ctx) => andThen(own && listIn(own, ctx), withDerived),
      resolve: (name, ctx) =>
        andThen(own && resolveIn(own, name, ctx), (tool) => tool ?? itemsWithKey(known(), name)[0]),
      fallback: (name, ctx) => own?.fallback?.(name, ctx),
      known,
      isPublic: !own || own.isPublic,
    },
  };
}

/** A template's variables as tool arguments. Those of its query are optional. */
function variablesSchema(template: UriTemplate | undefined): JsonSchema {
  const names = template?.variableNames ?? [];
  const inPath = new UriTemplate(`${template ?? ''}`.replace(/\{[?&][^}]*\}/g, '')).variableNames;
  const schemaOf = (name: string): JsonSchema =>
    `${template}`.includes(`${name}*`) ? { type: 'array', items: { type: 'string' } } : { type: 'string' };
  const properties = Object.fromEntries(names.map((name) => [name, schemaOf(name)]));
  return { type: 'object', properties, required: inPath };
}

function toBlock(resource: Spec.ReadResourceResult['contents'][number]): Spec.ContentBlock {
  if ('text' in resource) return { type: 'text', text: resource.text };
  const { blob, mimeType } = resource;
  return mimeType?.startsWith('image/') ? { type: 'image', data: blob, mimeType } : { type: 'resource', resource };
}
