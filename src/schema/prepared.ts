import { USES_BEFORE_COMPILING } from '../core/once.js';
import { Allowance, TIME_LIMIT_MS, tooCostly, withAllowance } from '../protocol/cost/allowance.js';
import { LIMITS } from '../protocol/limits.js';
import { allowanceFor } from '../protocol/messages/wire.js';
import { lazyModule } from '../util/lazy-module.js';
import { andThen, type MaybePromise, orUndefined } from '../util/maybe-promise.js';
import { mayHaveAbsentProperty } from './absent.js';
import { type CompleteCallback, completersOf } from './completable.js';
import { hasDateText, TOO_MANY_DATES, WANTS_DATE, withDateHint } from './dates.js';
import { hasNonFinite, toJsonValue } from './json-value.js';
import type { Repair } from './repair.js';
import type { Issue, JsonSchema, Side, Verdict } from './types.js';

export const loadDescribing = /* @__PURE__ */ lazyModule(() => import('./publish/describing.js'));

export type Validate = (value: unknown) => MaybePromise<Verdict>;

/** What differs between kinds of schema. Nothing here is called before it is needed. */
export interface SchemaSource {
  validator(): Validate;
  /** The document itself, if the user wrote JSON Schema; otherwise its converter. */
  json: JsonSchema | ((io: Side) => MaybePromise<JsonSchema>);
  fields?(): object;
  /** Whether the library may accept `Infinity` or `NaN` as a number. */
  takesNonFinite?: boolean;
}

export type LenientVerdict = Verdict & { repaired?: unknown };

/** A user's schema of any kind, behind one interface. Each part is built on first use and kept. */
export class PreparedSchema {
  readonly #source: SchemaSource;
  #validate?: Validate;
  #uses = 0;
  #repair?: MaybePromise<Repair>;
  /** False once the JSON Schema, which is costly to make, has been made and shows no optional property. */
  #mayHaveOptional = true;
  /** False once the JSON Schema shows no `Date`, and from the start for plain JSON Schema. */
  #mayWantDates: boolean;
  #convertedInput?: MaybePromise<JsonSchema>;
  #published?: Partial<Record<Side, MaybePromise<JsonSchema>>>;
  #completers?: Map<string, CompleteCallback>;

  constructor(source: SchemaSource) {
    this.#source = source;
    this.#mayWantDates = typeof source.json === 'function';
  }

  validate(value: unknown, allowance: Allowance = allowanceFor(value)): MaybePromise<Verdict> {
    // A repair may have given up, so the value must not pass as it is.
    if (allowance.isHuge && allowance.ms > TIME_LIMIT_MS) return tooCostly();
    this.#validate ??= this.#source.validator();
    // Once in steady use, make the JSON Schema even if no client lists it: it can rule out the scans of each value.
    if (++this.#uses === USES_BEFORE_COMPILING) void this.#guide();
    return withAllowance(allowance, this.#validate, value);
  }

  /** Validates a value that came as JSON. Where the schema wants a `Date`, ISO text becomes one. */
  validateJson(value: unknown, allowance: Allowance = allowanceFor(value)): MaybePromise<Verdict> {
    if (!(this.#mayWantDates && hasDateText(value))) return this.validate(value, allowance);
    // Limit a peer's dates as objects are limited, since each takes as much memory.
    const mostDates = allowance.isOwn ? Infinity : LIMITS.structure;
    return andThen(this.#repaired(allowance, value, 'dates', mostDates), (revived) => {
      if (revived === TOO_MANY_DATES)
        return { issues: [{ message: `More than ${LIMITS.structure} dates are too many` }], isFinal: true };
      if (revived === value) return this.validate(value, allowance);
      // If the dates fail, retry with the text, which a union or a preprocessing step may want.
      const asText = (failure?: Verdict): MaybePromise<Verdict> =>
        andThen(this.validate(value, allowance), (verdict) => (verdict.issues && failure) || verdict);
      const attempt = orUndefined(() => this.validate(revived, allowance));
      return andThen(attempt, (verdict) => (verdict && !verdict.issues ? verdict : asText(verdict)));
    });
  }

  /** Validates what a handler returned, where a `Date` and its ISO text each stand for the other. */
  validateResult(value: unknown): MaybePromise<Verdict> {
    const allowance = new Allowance(true);
    const validated = andThen(this.validate(value, allowance), (verdict) => {
      if (!verdict.issues) return verdict;
      const json = toJsonValue(value);
      if (json.issues || (json.value === value && !hasDateText(value))) return verdict;
      return this.validateJson(json.value, allowance);
    });
    return this.#source.takesNonFinite ? andThen(validated, (verdict) => this.#checkNumbers(verdict)) : validated;
  }

  /**
   * Validates arguments or an answer. What means "not given" is removed first, since a coercing schema would accept
   * it. After a failure it tries once more, with text turned into what the schema asks for unless `keepsText`.
   */
  validateLeniently(value: unknown, keepsText = false, allowance = allowanceFor(value)): MaybePromise<LenientVerdict> {
    if (!allowance.isHuge) return this.#validateGiven(value, keepsText, allowance);
    // Time the scans too, since each takes long on an object with many keys.
    return withAllowance(allowance, () => this.#validateGiven(value, keepsText, allowance), value);
  }

  /** The repair alone: no validator runs, and with nothing to repair the result is `value` itself. */
  repair(value: unknown, keepsText = false, allowance?: Allowance, issues?: Iterable<Issue>): MaybePromise<unknown> {
    if (keepsText && !(this.#mayHaveOptional && mayHaveAbsentProperty(value))) return value;
    return this.#repaired(allowance, value, keepsText ? 'keep' : 'json', Infinity, issues);
  }

  /** The value as `validateLeniently` repairs it. Validators run only if their verdict can change the repair. */
  async confirmedRepair(value: unknown, keepsText: boolean, allowance: Allowance): Promise<unknown> {
    const given = await this.repair(value, true, allowance);
    const isFinal =
      given !== value && !mayHaveAbsentProperty(given) && (await this.repair(given, keepsText, allowance)) === given;
    return isFinal ? given : ((await this.validateLeniently(given, keepsText, allowance)).repaired ?? given);
  }

  /** The JSON Schema to publish. Throws or rejects, naming the field, if JSON cannot carry one of its types. */
  toJson(io: Side): MaybePromise<JsonSchema> {
    this.#published ??= {};
    const published = this.#published;
    published[io] ??= andThen(this.#publish(io), (json) => {
      published[io] = json;
      return json;
    });
    return published[io];
  }

  /** The input's JSON Schema as it was written or converted, before it is made fit to publish. */
  toUnpublishedJson(): MaybePromise<JsonSchema> {
    const { json } = this.#source;
    return typeof json === 'function' ? this.#convertInput(json) : json;
  }

  completer(field: string): CompleteCallback | undefined {
    return this.#allCompleters().get(field);
  }

  get hasCompleters(): boolean {
    return this.#allCompleters().size > 0;
  }

  #checkNumbers(verdict: Verdict): MaybePromise<Verdict> {
    const json = verdict.issues ? verdict : toJsonValue(verdict.value);
    if (json.issues || !hasNonFinite(json.value)) return verdict;
    const check = async (): Promise<Verdict | undefined> =>
      (await loadDescribing()).checkAsSent(json.value, await this.toJson('output'));
    // A schema that cannot be published is reported when its tool is listed.
    return andThen(orUndefined(check), (failure) => failure ?? verdict);
  }

  #allCompleters(): Map<string, CompleteCallback> {
    this.#completers ??= completersOf(this.#source.fields?.() ?? {});
    return this.#completers;
  }

  #publish(io: Side): MaybePromise<JsonSchema> {
    const { json } = this.#source;
    return andThen(loadDescribing(), ({ mayHaveOptionalProperty, publishable, withObjectRoot }) => {
      if (typeof json !== 'function' && io === 'input') this.#mayHaveOptional = mayHaveOptionalProperty(json);
      if (typeof json !== 'function') return io === 'input' ? withObjectRoot(json) : json;
      return andThen(io === 'input' ? this.#convertInput(json) : json(io), (converted) => publishable(converted, io));
    });
  }

  #convertInput(convert: (io: Side) => MaybePromise<JsonSchema>): MaybePromise<JsonSchema> {
    this.#convertedInput ??= andThen(loadDescribing(), ({ hasKeyword, mayHaveOptionalProperty }) =>
      andThen(convert('input'), (converted) => {
        this.#convertedInput = converted;
        this.#mayHaveOptional = mayHaveOptionalProperty(converted);
        this.#mayWantDates = hasKeyword(converted, WANTS_DATE);
        return converted;
      }),
    );
    return this.#convertedInput;
  }

  #repaired(allowance: Allowance | undefined, ...args: Parameters<Repair>): MaybePromise<unknown> {
    this.#repair ??= andThen(loadDescribing(), ({ repairerFor }) =>
      andThen(this.#guide(), (guide) => {
        this.#repair = repairerFor(guide);
        return this.#repair;
      }),
    );
    return andThen(this.#repair, (repair) => withAllowance(allowance, () => repair(...args), undefined));
  }

  #validateGiven(value: unknown, keepsText: boolean, allowance: Allowance): MaybePromise<LenientVerdict> {
    if (!(this.#mayHaveOptional && mayHaveAbsentProperty(value)))
      return this.#validateOrRetry(value, keepsText, allowance);
    return andThen(this.#repaired(allowance, value, 'keep'), (given) =>
      andThen(this.#validateOrRetry(given, keepsText, allowance), (verdict): LenientVerdict => {
        return given === value || verdict.repaired ? verdict : { ...verdict, repaired: given };
      }),
    );
  }

  #validateOrRetry(value: unknown, keepsText: boolean, allowance: Allowance): MaybePromise<LenientVerdict> {
    return andThen(this.validateJson(value, allowance), (verdict) => {
      if (!verdict.issues) return verdict;
      return andThen('isFinal' in verdict ? verdict : this.#retry(value, keepsText, verdict, allowance), (last) =>
        last.issues && this.#mayWantDates ? { issues: Array.from(last.issues, withDateHint) } : last,
      );
    });
  }

  #retry(value: unknown, keepsText: boolean, failure: Verdict, allowance: Allowance): MaybePromise<LenientVerdict> {
    // A second validation would take at least as long as the first.
    const isLate = (): boolean => allowance.isHuge && allowance.ms > TIME_LIMIT_MS * 0.6;
    const unrepaired = (): Verdict => ({ issues: [...tooCostly().issues, ...(failure.issues ?? [])] });
    if (isLate()) return unrepaired();
    return andThen(this.repair(value, keepsText, allowance, failure.issues), (repaired) => {
      if (repaired === value) return isLate() ? unrepaired() : failure;
      return andThen(this.validateJson(repaired, allowance), (verdict): LenientVerdict => {
        return verdict.issues ? verdict : { value: verdict.value, repaired };
      });
    });
  }

  /** The JSON Schema that guides repair. It is `{}` if the conversion fails; `toJson` reports the cause. */
  #guide(): MaybePromise<JsonSchema> {
    const json = orUndefined(() => this.toUnpublishedJson());
    return andThen(json, (converted) => converted ?? {});
  }
}
