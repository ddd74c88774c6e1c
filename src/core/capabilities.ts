// Schemas for the capabilities that clients and servers declare.
import * as z from 'zod';
import { once } from './once.js';
import { type JSONObject, open, openObject, optional, settings, string } from './parts.js';

type FormSettings = JSONObject & { applyDefaults?: boolean | undefined };
type ElicitationSettings = JSONObject & { form?: FormSettings | undefined; url?: JSONObject | undefined };

function group<Shape extends z.ZodRawShape>(shape: Shape): z.ZodOptional<z.ZodObject<Shape, z.core.$loose>> {
  return z.looseObject(shape).optional();
}

const feature = once(() => settings().optional());

const namedFeatures = once(() => z.record(string(), settings()).optional());

const changingList = once(() => open({ listChanged: optional.boolean() }).optional());

// An empty `elicitation` object predates the modes, and is read as `{ form: {} }`.
const elicitation = once(
  () =>
    open({ form: open({ applyDefaults: optional.boolean() }).optional(), url: feature() }).overwrite((modes) =>
      Object.keys(modes).length === 0 ? { form: {} } : modes,
    ) as z.ZodType as z.ZodType<ElicitationSettings, ElicitationSettings>,
);

export const clientCapabilities = openObject(() => ({
  experimental: namedFeatures(),
  extensions: namedFeatures(),
  roots: changingList(),
  sampling: open({ context: feature(), tools: feature() }).optional(),
  elicitation: elicitation().optional(),
  tasks: group({
    list: feature(),
    cancel: feature(),
    requests: group({ sampling: group({ createMessage: feature() }), elicitation: group({ create: feature() }) }),
  }),
}));

export const serverCapabilities = openObject(() => ({
  experimental: namedFeatures(),
  extensions: namedFeatures(),
  logging: feature(),
  completions: feature(),
  prompts: changingList(),
  resources: open({ subscribe: optional.boolean(), listChanged: optional.boolean() }).optional(),
  tools: changingList(),
  tasks: group({ list: feature(), cancel: feature(), requests: group({ tools: group({ call: feature() }) }) }),
}));
