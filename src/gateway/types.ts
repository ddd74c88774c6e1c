import type { AuthProviderOption, Client } from '../client/index.js';
import type { OpenApiOptions, OpenApiSource } from '../extensions/openapi/index.js';
import type { DebugLog } from '../protocol/debug.js';
import type { AccessOptions, Implementation, McpServer, McpServerOptions, Server } from '../server/index.js';

export interface MountOptions extends Pick<AccessOptions, 'visible' | 'scopes'> {
  /** Goes in front of each name: with `'docs'`, the tool `search` becomes `docs_search`. `''` adds nothing. */
  prefix?: string;
  /** Only these pass: the upstream's own names of tools and prompts, and its URIs. `*` stands for any text. */
  allow?: readonly string[];
  /** These never pass, whatever `allow` says. */
  deny?: readonly string[];
  /** Like `allow`, for tools alone. */
  allowTools?: readonly string[];
  /** Like `deny`, for tools alone. */
  denyTools?: readonly string[];
  /** What errors call the upstream. By default, its prefix. */
  name?: string;
  /** How long a handshake or a list waits for this upstream before it goes on without it. Five seconds by default. */
  waitMs?: number;
  /** One connection serves all callers. Set it only for an upstream that keeps no per-caller state. `false` gives each its own. */
  shared?: boolean;
  /** How many callers have a connection at once: 32 for a command and 1,000 for a URL by default. */
  maxConnections?: number;
  /** Sees each message to (`'out'`) and from (`'in'`) an upstream that is given as an entry. */
  ontraffic?: DebugLog;
}

/** A server to start as a child process. */
export interface CommandEntry extends MountOptions {
  type?: 'stdio';
  command: string;
  args?: string[];
  /** Added to the few variables that every child inherits. */
  env?: Record<string, string>;
  cwd?: string;
  /** Takes what the child writes to stderr, which it otherwise inherits. */
  onstderr?: (text: string) => void;
}

/** A server to reach over a network. */
export interface UrlEntry extends MountOptions {
  url: string | URL;
  /** By default the scheme decides, and HTTP falls back to the old SSE transport. */
  type?: 'http' | 'streamable-http' | 'sse' | 'ws';
  headers?: Record<string, string>;
  authProvider?: AuthProviderOption;
}

/** An HTTP API, whose operations become tools. */
export interface OpenApiEntry extends MountOptions, OpenApiOptions {
  openapi: OpenApiSource;
}

export type UpstreamEntry = CommandEntry | UrlEntry;

/** Whatever can be mounted. A `Client` must be connected, and stays its owner's to close. */
export type UpstreamSource = McpServer | Server | Client | UpstreamEntry | OpenApiEntry;

export interface GatewayOptions extends McpServerOptions, Pick<MountOptions, 'waitMs'> {
  mcpServers: Record<string, UpstreamSource>;
  /** Whether each name gets `<server>_` in front. By default, if there is more than one server. */
  prefixes?: boolean;
  /** How the gateway introduces itself. */
  info?: Implementation;
}

export interface UpstreamStatus {
  /** `'connecting'` lasts until it has first started or failed. A failed upstream is tried again. */
  status: 'connecting' | 'connected' | 'failed';
  error?: Error;
}

export interface ReplaceOptions {
  /** `false` gives no error to the callers whose state is lost. It is for a developer who reloads their own server. */
  tellCallers?: boolean;
}

export interface MountHandle {
  status(): UpstreamStatus;
  /** Whether the list of tools that was last given to a caller had this one from this upstream. */
  hasTool(name: string): boolean;
  /** Starts the upstream now, and rejects if it does not start. Otherwise the first request starts it. */
  start(): Promise<void>;
  /**
   * Starts `upstream`, or the same one afresh, and switches to it. Running calls finish on the old one.
   * If the new one does not start, it rejects and the old one stays. Each caller that had state gets one error.
   */
  replace(upstream?: UpstreamSource, options?: ReplaceOptions): Promise<void>;
  /** Takes the upstream off the server, and ends its processes. */
  close(): Promise<void>;
}

/** An ordinary server. Its `close()` also ends every child process. */
export type Gateway = McpServer & { readonly upstreams: Readonly<Record<string, MountHandle>> };
