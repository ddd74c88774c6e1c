import { isRecord } from '../../util/record.js';

/** Checks `uniqueItems`. It stops at the first repeat, and is many times faster than TypeBox's hash of each byte. */
export function hasUniqueItems(value: unknown): boolean {
  if (!Array.isArray(value)) return true;
  const plain = new Set<unknown>();
  const containers = new Set<unknown>();
  return value.every((item) => {
    const isContainer = typeof item === 'object' && item !== null;
    const seen = isContainer ? containers : plain;
    return seen.size < seen.add(isContainer ? canonicalText(item) : item).size;
  });
}

/** Equal values give equal text, whatever the order of their keys. */
function canonicalText(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalText)}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonicalText(value[key])}`)}}`;
}
