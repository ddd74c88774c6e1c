// Names of tools and arguments that every model provider accepts.

const LONGEST_NAME = 64;
const KEPT_START = 24;
const PORTABLE = /^[\w-]{1,64}$/;

/** Only letters, digits, `_` and `-`. A long name loses its middle, since names tend to differ at their ends. */
export function portableName(text: string): string {
  if (PORTABLE.test(text)) return text;
  const words = text
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .split(/[^\w-]+/);
  const name = words.filter(Boolean).join('_');
  if (name.length <= LONGEST_NAME) return name;
  return `${name.slice(0, KEPT_START)}_${name.slice(KEPT_START + 1 - LONGEST_NAME)}`;
}

/** `wanted`, or the same with a number if that is taken. The result is added to `taken`. */
export function uniqueName(wanted: string, taken: Set<string>): string {
  let name = wanted;
  for (let count = 2; taken.has(name); count++) name = portableName(`${wanted}_${count}`);
  taken.add(name);
  return name;
}
