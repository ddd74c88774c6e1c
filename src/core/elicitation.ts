// Schemas for elicitation, in which a server asks the user to fill in a form or to visit a URL.
import * as z from 'zod';
import { notificationParams, result, taskAugmentedRequestParams } from './base.js';
import { once } from './once.js';
import { extend, message, open, openObject, optional, string, strings } from './parts.js';

const field = openObject(() => ({ title: optional.string(), description: optional.string() }));

const textField = openObject(() => ({ type: z.literal('string'), ...field().shape, default: optional.string() }));

const listField = openObject(() => ({
  type: z.literal('array'),
  ...field().shape,
  minItems: optional.number(),
  maxItems: optional.number(),
  default: optional.strings(),
}));

const titledChoices = once(() => z.array(open({ const: string(), title: string() })));

export const booleanSchema = openObject(() => ({
  type: z.literal('boolean'),
  ...field().shape,
  default: optional.boolean(),
}));

export const stringSchema = extend(textField, () => ({
  minLength: optional.number(),
  maxLength: optional.number(),
  format: z.enum(['email', 'uri', 'date', 'date-time']).optional(),
}));

export const numberSchema = openObject(() => ({
  type: z.enum(['number', 'integer']),
  ...field().shape,
  minimum: optional.number(),
  maximum: optional.number(),
  default: optional.number(),
}));

export const untitledSingleSelectEnumSchema = extend(textField, () => ({ enum: strings() }));

export const titledSingleSelectEnumSchema = extend(textField, () => ({ oneOf: titledChoices() }));

export const legacyTitledEnumSchema = extend(textField, () => ({ enum: strings(), enumNames: optional.strings() }));

export const untitledMultiSelectEnumSchema = extend(listField, () => ({
  items: open({ type: z.literal('string'), enum: strings() }),
}));

export const titledMultiSelectEnumSchema = extend(listField, () => ({ items: open({ anyOf: titledChoices() }) }));

export const singleSelectEnumSchema = once(() =>
  z.union([untitledSingleSelectEnumSchema(), titledSingleSelectEnumSchema()]),
);

export const multiSelectEnumSchema = once(() =>
  z.union([untitledMultiSelectEnumSchema(), titledMultiSelectEnumSchema()]),
);

export const enumSchema = once(() =>
  z.union([legacyTitledEnumSchema(), singleSelectEnumSchema(), multiSelectEnumSchema()]),
);

export const primitiveSchemaDefinition = once(() =>
  z.union([enumSchema(), booleanSchema(), stringSchema(), numberSchema()]),
);

export const elicitRequestFormParams = extend(taskAugmentedRequestParams, () => ({
  mode: z.literal('form').optional(),
  message: string(),
  requestedSchema: z.looseObject({
    type: z.literal('object'),
    properties: z.record(string(), primitiveSchemaDefinition()),
    required: optional.strings(),
  }),
}));

/** Only 2025-11-25 has an `elicitationId`. */
export const elicitRequestURLParams = extend(taskAugmentedRequestParams, () => ({
  mode: z.literal('url'),
  message: string(),
  elicitationId: optional.string(),
  url: z.url(),
}));

export const elicitRequestParams = once(() => z.union([elicitRequestFormParams(), elicitRequestURLParams()]));

export const elicitRequest = message('elicitation/create', elicitRequestParams);

export const elicitResult = extend(result, () => ({
  action: z.enum(['accept', 'decline', 'cancel']),
  // Clients in the field send `content: null` when the user declines.
  content: z
    .preprocess(
      (content) => content ?? undefined,
      z.record(string(), z.union([string(), z.number(), z.boolean(), strings()])).optional(),
    )
    .optional(),
}));

export const elicitationCompleteNotificationParams = extend(notificationParams, () => ({ elicitationId: string() }));

export const elicitationCompleteNotification = message(
  'notifications/elicitation/complete',
  elicitationCompleteNotificationParams,
);
