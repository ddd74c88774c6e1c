// Parses an RFC 6570 URI template into literals and expressions.
export type Variables = Record<string, string | string[]>;

type Scalar = string | number | boolean;
export type TemplateValues = Record<string, Scalar | readonly Scalar[] | Record<string, Scalar> | null | undefined>;

export interface Variable {
  name: string;
  /** `{list*}` */
  exploded: boolean;
  /** `{hash:7}` */
  maxLength: number | undefined;
}

interface Operator {
  /** What comes before the first value, and between values. */
  first: string;
  separator: string;
  /** Values are written as `name=value`. */
  named?: boolean;
  /** Reserved characters such as `/` are written as they are. */
  reserved?: boolean;
}

export interface Expression extends Operator {
  variables: Variable[];
}

/** Literal text, or what stood between braces. */
export type Part = string | Expression;

const SIMPLE: Operator = { first: '', separator: ',' };
const OPERATORS: Record<string, Operator> = {
  '+': { first: '', separator: ',', reserved: true },
  '#': { first: '#', separator: ',', reserved: true },
  '.': { first: '.', separator: '.' },
  '/': { first: '/', separator: '/' },
  ';': { first: ';', separator: ';', named: true },
  '?': { first: '?', separator: '&', named: true },
  '&': { first: '&', separator: '&', named: true },
};

/** Wider than the RFC, whose names have no hyphen: templates such as `{user-id}` are common. */
const VARIABLE = /^([\p{L}\p{N}_%$][\p{L}\p{N}_%$.-]*)(?:(\*)|:([1-9]\d{0,3}))?$/u;

export function parseTemplate(template: string): Part[] {
  const invalid = (cause: string): Error => new TypeError(`Invalid URI template "${template}": ${cause}`);
  const parts = template.split(/\{([^{}]*)\}/).map((text, index): Part => {
    if (index % 2 === 0) {
      if (text.includes('{')) throw invalid('an expression is not closed');
      return text;
    }
    const operator = OPERATORS[text.charAt(0)];
    const sources = text.slice(operator ? 1 : 0).split(',');
    const variables = sources.map((source): Variable => {
      const [, name, star, length] = VARIABLE.exec(source.trim()) ?? [];
      if (!name) throw invalid(`"${source}" is not a variable name`);
      return { name, exploded: star !== undefined, maxLength: length ? Number(length) : undefined };
    });
    return { ...(operator ?? SIMPLE), variables };
  });
  return parts.filter((part) => part !== '');
}

/** Encodes what no URI may hold, and keeps reserved characters and existing escapes. */
export function encodeReserved(text: string): string {
  return encodeURI(text).replace(/%25(?=[\da-f]{2})|%5B|%5D/gi, decodeURIComponent);
}

/** Returns the forms in which a URI may hold a literal such as `my notes`: as written, and percent-encoded. */
export function spellingsOf(literal: string): string[] {
  return [...new Set([literal, encodeReserved(literal)])];
}
