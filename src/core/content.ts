import * as z from 'zod';
import { annotated } from './metadata.js';
import { once } from './once.js';
import { base64, open, optionalDictionary, string } from './parts.js';
import { blobResourceContents, resource, textResourceContents } from './resources.js';

const block = once(() => open({ ...annotated().shape, _meta: optionalDictionary() }));

export const textContent = once(() => open({ type: z.literal('text'), text: string(), ...block().shape }));

export const imageContent = once(() =>
  open({ type: z.literal('image'), data: base64(), mimeType: string(), ...block().shape }),
);

export const audioContent = once(() =>
  open({ type: z.literal('audio'), data: base64(), mimeType: string(), ...block().shape }),
);

export const resourceLink = once(() => open({ type: z.literal('resource_link'), ...resource().shape }));

export const embeddedResource = once(() =>
  open({
    type: z.literal('resource'),
    resource: z.union([textResourceContents(), blobResourceContents()]),
    ...block().shape,
  }),
);

export const contentBlock = once(() =>
  z.discriminatedUnion('type', [textContent(), imageContent(), audioContent(), resourceLink(), embeddedResource()]),
);
