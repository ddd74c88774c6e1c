import type { FetchLike, ServerContext, ToolAnnotations } from '../../server/index.js';
import type { MaybePromise } from '../../util/maybe-promise.js';

/** A document as an object, as JSON or YAML text, or the path or URL of one. */
export type OpenApiSource = string | URL | object;

/** What a document says of one operation. */
export interface OperationInfo {
  /** The tool's name, unless `customize` gives another. */
  name: string;
  operationId: string | undefined;
  /** In capitals, such as `'GET'`. */
  method: string;
  /** As the document has it, such as `'/pets/{id}'`. */
  path: string;
  tags: string[];
  summary: string | undefined;
  description: string | undefined;
  deprecated: boolean;
}

/** An operation matches if it is in each list that is given. In a path, `*` stands for any text. */
export type OperationFilter =
  | { tags?: readonly string[]; methods?: readonly string[]; paths?: readonly string[] }
  | ((operation: OperationInfo) => boolean);

/** Replaces what the document says about a tool. */
export interface ToolOverrides {
  name?: string;
  title?: string;
  description?: string;
  /** Added to those that follow from the HTTP method. */
  annotations?: ToolAnnotations;
}

/** Values by name. Each, or the whole, may be a function that runs for every call. `undefined` sends nothing. */
export type RequestValues =
  | Record<string, string | undefined | ((ctx: ServerContext) => MaybePromise<string | undefined>)>
  | ((ctx: ServerContext) => MaybePromise<Record<string, string | undefined>>);

export interface OpenApiOptions {
  /** What goes in front of each path, in place of the document's server URL and base path. */
  baseUrl?: string | URL;
  /** Credentials and other headers for every request. No argument can replace them. */
  headers?: RequestValues;
  /** Query parameters for every request, such as an API key. No argument can replace them. */
  query?: RequestValues;
  /** Only these operations become tools. */
  include?: OperationFilter;
  /** These operations never become tools. */
  exclude?: OperationFilter;
  /** Renames a tool, or describes it anew. */
  customize?: (operation: OperationInfo) => ToolOverrides | undefined;
  /**
   * Follows a `$ref` to another document. `true` allows files for a file, and the same origin for a URL. A function
   * decides for each address. A document from the network can never refer to a file.
   */
  externalRefs?: boolean | ((url: URL) => boolean);
  /** How long a request may take, with its response. 30 seconds by default. */
  timeoutMs?: number;
  /** Longer text is cut off, and longer binary data is left out. 1 MiB by default. */
  maxResponseBytes?: number;
  fetch?: FetchLike;
}
