import * as z from 'zod';
import { notificationParams, result, taskAugmentedRequestParams } from './base.js';
import { once } from './once.js';
import {
  call,
  open,
  optionalBoolean,
  optionalNumber,
  optionalString,
  optionalStrings,
  string,
  strings,
} from './parts.js';

const field = once(() => open({ title: optionalString(), description: optionalString() }));

const textField = once(() => open({ type: z.literal('string'), ...field().shape, default: optionalString() }));

const listField = once(() =>
  open({
    type: z.literal('array'),
    ...field().shape,
    minItems: optionalNumber(),
    maxItems: optionalNumber(),
    default: optionalStrings(),
  }),
);

const titledChoices = once(() => z.array(open({ const: string(), title: string() })));

export const booleanSchema = once(() =>
  open({ type: z.literal('boolean'), ...field().shape, default: optionalBoolean() }),
);

export const stringSchema = once(() =>
  open({
    ...textField().shape,
    minLength: optionalNumber(),
    maxLength: optionalNumber(),
    format: z.enum(['email', 'uri', 'date', 'date-time']).optional(),
  }),
);

export const numberSchema = once(() =>
  open({
    type: z.enum(['number', 'integer']),
    ...field().shape,
    minimum: optionalNumber(),
    maximum: optionalNumber(),
    default: optionalNumber(),
  }),
);

export const untitledSingleSelectEnumSchema = once(() => open({ ...textField().shape, enum: strings() }));

export const titledSingleSelectEnumSchema = once(() => open({ ...textField().shape, oneOf: titledChoices() }));

export const legacyTitledEnumSchema = once(() =>
  open({ ...textField().shape, enum: strings(), enumNames: optionalStrings() }),
);

export const untitledMultiSelectEnumSchema = once(() =>
  open({ ...listField().shape, items: open({ type: z.literal('string'), enum: strings() }) }),
);

export const titledMultiSelectEnumSchema = once(() =>
  open({ ...listField().shape, items: open({ anyOf: titledChoices() }) }),
);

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

export const elicitRequestFormParams = once(() =>
  open({
    ...taskAugmentedRequestParams().shape,
    mode: z.literal('form').optional(),
    message: string(),
    requestedSchema: z.looseObject({
      type: z.literal('object'),
      properties: z.record(string(), primitiveSchemaDefinition()),
      required: optionalStrings(),
    }),
  }),
);

/** Only 2025-11-25 has an `elicitationId`. */
export const elicitRequestURLParams = once(() =>
  open({
    ...taskAugmentedRequestParams().shape,
    mode: z.literal('url'),
    message: string(),
    elicitationId: optionalString(),
    url: z.url(),
  }),
);

export const elicitRequestParams = once(() => z.union([elicitRequestFormParams(), elicitRequestURLParams()]));

export const elicitRequest = once(() => call('elicitation/create', elicitRequestParams()));

export const elicitResult = once(() =>
  z.looseObject({
    ...result().shape,
    action: z.enum(['accept', 'decline', 'cancel']),
    // Clients in the field send `content: null` when the user declines.
    content: z
      .preprocess(
        (content) => content ?? undefined,
        z.record(string(), z.union([string(), z.number(), z.boolean(), strings()])).optional(),
      )
      .optional(),
  }),
);

export const elicitationCompleteNotificationParams = once(() =>
  open({ ...notificationParams().shape, elicitationId: string() }),
);

export const elicitationCompleteNotification = once(() =>
  call('notifications/elicitation/complete', elicitationCompleteNotificationParams()),
);
