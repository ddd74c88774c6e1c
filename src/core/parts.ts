import * as z from 'zod';
import { once } from './once.js';

export type JSONValue = string | number | boolean | null | JSONObject | JSONArray;
export type JSONObject = { [key: string]: JSONValue };
export type JSONArray = JSONValue[];

/**
 * An object that keeps the fields it does not know, so that a relay loses nothing. Its type has no index
 * signature: that would hide typing mistakes, and values declared with an `interface` would not fit it.
 */
export function open<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> {
  return z.object(shape).loose() as z.ZodObject<Shape>;
}

/** An optional field that reads as absent when it is malformed, where a hint must not sink the whole message. */
export function hint<Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> {
  return schema.optional().catch(undefined);
}

/** The `method` and `params` of a request or notification. The envelope around them is checked apart. */
export function call<const Method extends string, Params extends z.ZodType>(
  method: Method,
  params: Params,
): z.ZodObject<{ method: z.ZodLiteral<Method>; params: Params }> {
  return z.object({ method: z.literal(method), params });
}

// Shared leaves: making a Zod schema is the main cost of start-up, so the common ones exist once.
export const string = once(() => z.string());
export const strings = once(() => z.array(string()));
export const optionalString = once(() => string().optional());
export const optionalStrings = once(() => strings().optional());
export const optionalNumber = once(() => z.number().optional());
export const optionalBoolean = once(() => z.boolean().optional());
export const optionalFraction = once(() => z.number().min(0).max(1).optional());

/** Any object. Several times quicker than `z.record`, which inspects each key. */
export const dictionary = once(() => z.looseObject({}));
export const optionalDictionary = once(() => dictionary().optional());

/** An object whose values are taken to be JSON without a walk, as they are after `JSON.parse`. */
export function settings(): z.ZodType<JSONObject, JSONObject> {
  return dictionary() as z.ZodType as z.ZodType<JSONObject, JSONObject>;
}

export const base64 = once(() => z.string().refine(isBase64, 'Invalid Base64 string'));

// Unlike `z.base64()`, this takes the line breaks and missing padding that other languages' encoders produce.
function isBase64(text: string): boolean {
  try {
    atob(text);
    return true;
  } catch {
    return false;
  }
}
