/** Marks a place where only validation shows which text is valid, as behind a `preprocess`. It is never published. */
export const PREPROCESSED = 'x-preprocessed';

/** Marks a record whose entries may be undefined, so that each is an optional field. It is never published. */
export const OPTIONAL_ENTRIES = 'x-optional-entries';

/** Whether a value is null, an empty form field, or what JavaScript or Python prints for a missing value. */
export function mayMeanAbsent(value: unknown): value is string | null {
  if (typeof value !== 'string') return value === null;
  return value === '' || value === 'null' || value === 'undefined' || value === 'None';
}

/** Whether any property, or the last item of any list, at any depth, may mean "not given". */
export function mayHaveAbsentProperty(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return value.at(-1) === null || value.some(mayHaveAbsentProperty);
  for (const key in value) {
    const member = (value as Record<string, unknown>)[key];
    if (mayMeanAbsent(member) || (typeof member === 'object' && mayHaveAbsentProperty(member))) return true;
  }
  return false;
}
