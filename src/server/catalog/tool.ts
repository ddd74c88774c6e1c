import { tool } from '../../core/builders.js';
import { assertWire } from '../../protocol/check.js';
import { headerParameters } from '../../protocol/headers.js';
import { all, andThen, type MaybePromise } from '../../protocol/maybe-promise.js';
import type { ProtocolEra } from '../../protocol/revisions.js';
import { downgradeTool } from '../../protocol/translate.js';
import type { ContentBlock, Icon, InputRequiredResult, Tool, ToolAnnotations } from '../../protocol/types.js';
import {
  type InferInput,
  type InferOutput,
  type jsonSchemaValidator,
  type PreparedSchema,
  prepareSchema,
  type UserSchema,
} from '../../schema/index.js';
import type { ServerContext } from '../context.js';
import type { AccessOptions } from './access.js';
import { Entry, type Shelf } from './entry.js';

export type OptionalSchema = UserSchema | undefined;

export interface ToolConfig<
  Input extends OptionalSchema = OptionalSchema,
  Output extends OptionalSchema = OptionalSchema,
> extends AccessOptions {
  title?: string;
  description?: string;
  inputSchema?: Input;
  outputSchema?: Output;
  annotations?: ToolAnnotations;
  icons?: Icon[];
  _meta?: Record<string, unknown>;
  /** A URI or URI template at which the tool is also read as a resource. Its variables are the arguments. */
  resource?: string;
}

interface ToolResultParts {
  content?: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

type WithContent = ToolResultParts & { content: ContentBlock[] };

/** What a tool's handler may return. */
export type ToolResult<Output extends OptionalSchema = undefined> =
  | InputRequiredResult
  | ([Output] extends [UserSchema]
      ? (ToolResultParts & { structuredContent: InferInput<Output> }) | (WithContent & { isError: true })
      : string | WithContent | (ToolResultParts & { structuredContent: unknown }));

/** A handler takes `(args, ctx)`, or only `(ctx)` where there is no schema for arguments. */
export type Callback<Input extends OptionalSchema, Outcome> = [Input] extends [UserSchema]
  ? (args: InferOutput<Input>, ctx: ServerContext) => MaybePromise<Outcome>
  : (ctx: ServerContext) => MaybePromise<Outcome>;

export type ToolCallback<
  Input extends OptionalSchema = undefined,
  Output extends OptionalSchema = undefined,
> = Callback<Input, ToolResult<Output>>;

/** A handler whose arguments its schema has vouched for. */
export type AnyCallback = (first: never, ctx: ServerContext) => unknown;

export type Updates<Config> = { [Field in keyof Config]?: Config[Field] | null } & { enabled?: boolean };

const NO_ARGUMENTS = { type: 'object', properties: {} };

export class RegisteredTool extends Entry<ToolConfig> {
  /** @internal */
  callback: AnyCallback;
  readonly #validator: jsonSchemaValidator | undefined;
  #input: PreparedSchema | undefined;
  #output: PreparedSchema | undefined;

  /** @internal */
  constructor(shelf: Shelf, name: string, config: ToolConfig, callback: AnyCallback, validator?: jsonSchemaValidator) {
    super(shelf, name, config);
    this.callback = callback;
    this.#validator = validator;
    this.#prepare(config.inputSchema, config.outputSchema);
  }

  get description(): string | undefined {
    return this.config.description;
  }

  get inputSchema(): OptionalSchema {
    return this.config.inputSchema;
  }

  get outputSchema(): OptionalSchema {
    return this.config.outputSchema;
  }

  get annotations(): ToolAnnotations | undefined {
    const { annotations, resource } = this.config;
    return resource === undefined ? annotations : { ...annotations, readOnlyHint: true };
  }

  /** @internal */
  get input(): PreparedSchema | undefined {
    return this.#input;
  }

  /** @internal */
  get output(): PreparedSchema | undefined {
    return this.#output;
  }

  /** A null `name` removes the tool. `paramsSchema` is its input schema. */
  update<const Input extends UserSchema = Record<string, unknown>>(
    updates: Updates<Omit<ToolConfig, 'inputSchema'>> & {
      name?: string | null;
      paramsSchema?: Input;
      callback?: ToolCallback<Input>;
    },
  ): void {
    const { name, paramsSchema, callback, enabled, ...config } = updates;
    const { inputSchema, outputSchema } = this.config;
    this.#prepare(
      paramsSchema ?? inputSchema,
      config.outputSchema === null ? undefined : (config.outputSchema ?? outputSchema),
    );
    this.callback = (callback as AnyCallback | undefined) ?? this.callback;
    this.change({ key: name, enabled, config: { ...config, inputSchema: paramsSchema } });
  }

  /** @internal */
  protected describe(era: ProtocolEra): MaybePromise<Tool> {
    const { title, description, icons, _meta } = this.config;
    const schemas = all([this.input?.toJson('input'), this.output?.toJson('output')]);
    return andThen(schemas, ([inputSchema = NO_ARGUMENTS, outputSchema]) => {
      const { key: name, annotations } = this;
      const described = { name, title, description, inputSchema, outputSchema, annotations, icons, _meta };
      assertWire(tool, described);
      headerParameters(inputSchema);
      return era === 'legacy' ? downgradeTool(described) : described;
    });
  }

  #prepare(input: OptionalSchema, output: OptionalSchema): void {
    this.#input = input && prepareSchema(input, this.#validator);
    this.#output = output && prepareSchema(output, this.#validator);
  }
}
