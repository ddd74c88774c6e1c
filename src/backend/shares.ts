// What the stores have in common in counting records against a `RecordShare`.
import { bytesOf } from '../util/bytes.js';
import type { ShareRule } from '../util/share.js';
import { BackendError, type RecordShare, type StoredRecord } from './backend.js';

/** The space for one kind of record: that of all users in memory, and that of each user in SQLite and on Redis. */
export const SHARE_BYTES = 32 * 1024 * 1024;
/** What a record costs beyond its text, so that many empty ones are bounded too. */
export const RECORD_OVERHEAD = 300;

export function sizeOf(key: string, fields: StoredRecord): number {
  const texts = [key, ...Object.entries(fields).flat()];
  return texts.reduce((sum, text) => sum + bytesOf(text), RECORD_OVERHEAD);
}

/** Whether SQLite and Redis limit a share. They do not limit the callers of a server that has no users. */
export function isLimited(share: RecordShare | undefined, rule: ShareRule): share is RecordShare {
  return share?.owner !== undefined && rule.appliesTo(share.owner);
}

export function nameOf({ kind, owner }: RecordShare): string {
  return `v1:share:${kind}:${owner}`;
}

export function noRoomForCounter(): BackendError {
  return new BackendError('full', 'This caller has no room for more counters until some expire');
}
