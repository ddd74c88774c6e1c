import * as z from 'zod';
import { once } from './once.js';
import { open, optionalFraction, optionalString, optionalStrings, string } from './parts.js';

export const role = once(() => z.enum(['user', 'assistant']));

export const icon = once(() =>
  open({
    src: string(),
    mimeType: optionalString(),
    sizes: optionalStrings(),
    theme: z.enum(['light', 'dark']).optional(),
  }),
);

export const icons = once(() => open({ icons: z.array(icon()).optional() }));

export const baseMetadata = once(() => open({ name: string(), title: optionalString() }));

export const implementation = once(() =>
  open({
    ...baseMetadata().shape,
    version: string(),
    description: optionalString(),
    websiteUrl: optionalString(),
    ...icons().shape,
  }),
);

export const annotations = once(() =>
  open({ audience: z.array(role()).optional(), priority: optionalFraction(), lastModified: optionalString() }),
);

export const annotated = once(() => open({ annotations: annotations().optional() }));
