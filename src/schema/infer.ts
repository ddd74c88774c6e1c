import type { Shape, Side, StandardTypedV1 } from './types.js';

/** The type of a value that has passed the schema. */
export type InferOutput<S> = Infer<S, 'output'>;

/** The type of a value that the schema accepts. */
export type InferInput<S> = Infer<S, 'input'>;

type Infer<S, Io extends Side> = S extends StandardTypedV1
  ? OfStandard<S, Io>
  : S extends Shape
    ? OfShape<S, Io>
    : unknown extends OfJson<S>
      ? Record<string, unknown>
      : OfJson<S>;

type OfStandard<S extends StandardTypedV1, Io extends Side> = NonNullable<S['~standard']['types']>[Io];

type OfShape<S extends Shape, Io extends Side> = Fields<
  { [K in keyof S]: OfStandard<S[K], Io> },
  { [K in keyof S]: undefined extends OfStandard<S[K], Io> ? never : K }[keyof S]
>;

/** `T` with every key optional but the `Required` ones, as one flat object type. */
type Fields<T, Required> = Flatten<
  { [K in keyof T as K extends Required ? K : never]: T[K] } & {
    [K in keyof T as K extends Required ? never : K]?: T[K];
  }
>;
type Flatten<T> = { -readonly [K in keyof T]: T[K] } & {};

/** The type that a JSON Schema describes, from its common keywords. References and conditions give `unknown`. */
type OfJson<S> = S extends { const: infer Value }
  ? Value
  : S extends { enum: readonly (infer Value)[] }
    ? Value
    : S extends { type: infer Name }
      ? OfJsonType<S, Name extends readonly (infer Each)[] ? Each : Name>
      : S extends { anyOf: readonly (infer Branch)[] } | { oneOf: readonly (infer Branch)[] }
        ? OfJson<Branch>
        : unknown;

type OfJsonType<S, Name> = Name extends keyof Scalars
  ? Scalars[Name]
  : Name extends 'array'
    ? (S extends { items: infer Item; prefixItems?: undefined } ? OfJson<Item> : unknown)[]
    : Name extends 'object'
      ? OfJsonObject<S>
      : unknown;

type OfJsonObject<S> = S extends { properties: infer Properties }
  ? Fields<{ [K in keyof Properties]: OfJson<Properties[K]> }, RequiredNames<S>>
  : Record<string, unknown>;

type RequiredNames<S> = S extends { required: readonly (infer Name)[] } ? (string extends Name ? never : Name) : never;

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}
