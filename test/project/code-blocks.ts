export interface CodeBlock {
  /** The line of the page that the code starts on. */
  line: number;
  code: string;
  /** False for a block fenced as `ts check`, which is only type-checked. */
  runs: boolean;
}

const FENCED = /^(?<indent> *)(?<fence>`{3,})(?<info>[^`\n]*)\n(?<code>[\s\S]*?)^ *\k<fence>$/gm;

/** The TypeScript blocks of a Markdown page. */
export function codeBlocks(markdown: string): CodeBlock[] {
  const page = markdown.replaceAll('\r\n', '\n');
  return [...page.matchAll(FENCED)].flatMap(({ groups = {}, index }) => {
    const { indent, info = '', code = '' } = groups;
    const line = page.slice(0, index).split('\n').length + 1;
    if (!/^(ts|typescript)\b/.test(info)) return [];
    if (info !== 'ts' && info !== 'ts check')
      throw new Error(`Line ${line - 1}: write "ts" or "ts check", not "${info}"`);
    return { line, code: code.replaceAll(new RegExp(`^${indent}`, 'gm'), ''), runs: info === 'ts' };
  });
}
