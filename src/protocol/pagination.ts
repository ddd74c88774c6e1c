import { LIMITS } from './limits.js';
import type { CacheHint } from './revisions.js';
import { SdkError, SdkErrorCode } from './sdk-errors.js';
import type { Result } from './types.js';

export type ListPage = Result & CacheHint & { nextCursor?: string };

/** Fetches every page of a list, and joins the arrays under `key`. It stops at a cursor that repeats. */
export async function gatherPages(
  method: string,
  key: string,
  { listMaxPages = 64, defaultCacheTtlMs = 0 }: { listMaxPages?: number; defaultCacheTtlMs?: number },
  fetchPage: (position?: { cursor: string }) => Promise<ListPage>,
): Promise<ListPage> {
  const { nextCursor, ...whole } = await fetchPage();
  const cursors = new Set<string>();
  const refuse = (why: string): SdkError =>
    new SdkError(SdkErrorCode.ListPaginationExceeded, `${method} ${why}`, { method, listMaxPages });
  let size = 0;
  for (let cursor = nextCursor; typeof cursor === 'string' && !cursors.has(cursor); ) {
    if (cursors.size + 1 === listMaxPages) throw refuse(`has more than ${listMaxPages} pages (listMaxPages)`);
    cursors.add(cursor);
    const page = await fetchPage({ cursor });
    size += JSON.stringify(page).length;
    if (size > LIMITS.messageBytes) throw refuse(`is larger than ${LIMITS.messageBytes} bytes: read it page by page`);
    const items = whole[key] as unknown[];
    // Stop if the list restarts, as it does on a server that ignores the cursor or ends with an empty one.
    const mayStartOver = cursor === '' || cursors.has(page.nextCursor as string);
    if (mayStartOver && isAmong(items, page[key] as unknown[])) break;
    for (const item of page[key] as unknown[]) items.push(item);
    // The joined list gets the shortest `ttlMs` of its pages, and is private if their scopes differ.
    if (page.ttlMs !== whole.ttlMs)
      whole.ttlMs = Math.min(whole.ttlMs ?? defaultCacheTtlMs, page.ttlMs ?? defaultCacheTtlMs);
    if (page.cacheScope !== whole.cacheScope) whole.cacheScope = 'private';
    cursor = page.nextCursor;
  }
  return whole;
}

/** Whether a page starts with an item that has been seen. */
function isAmong(items: unknown[], [first]: unknown[]): boolean {
  const text = JSON.stringify(first);
  return items.some((item) => JSON.stringify(item) === text);
}
