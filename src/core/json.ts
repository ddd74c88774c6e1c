import * as z from 'zod';
import { once } from './once.js';
import type { JSONArray, JSONObject, JSONValue } from './parts.js';

export const jsonValue = once(
  (): z.ZodType<JSONValue, JSONValue> =>
    z.union([z.string(), z.number(), z.boolean(), z.null(), z.lazy(jsonObject), z.lazy(jsonArray)]),
);

export const jsonObject = once((): z.ZodType<JSONObject, JSONObject> => z.record(z.string(), jsonValue()));

export const jsonArray = once((): z.ZodType<JSONArray, JSONArray> => z.array(jsonValue()));
