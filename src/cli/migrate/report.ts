/** Something at one place in the project that its owner should know. */
export interface Note {
  /** `manual` needs an edit by hand; `review` works as it is, but may behave differently than before. */
  level: 'manual' | 'review';
  file: string;
  line: number;
  problem: string;
  remedy: string;
}

export type Advice = Omit<Note, 'file' | 'line'>;

/** What a migration changed, or would change. Paths are relative to the project and use `/`. */
export interface MigrationReport {
  dryRun: boolean;
  changes: { file: string; diff: string }[];
  notes: Note[];
}

export function manual(problem: string, remedy: string): Advice {
  return { level: 'manual', problem, remedy };
}

export function review(problem: string, remedy: string): Advice {
  return { level: 'review', problem, remedy };
}

/** The report as text for a terminal. A dry run shows each diff. */
export function formatReport({ dryRun, changes, notes }: MigrationReport): string {
  const count = `${changes.length} ${changes.length === 1 ? 'file' : 'files'}`;
  const summary = dryRun
    ? `Would change ${count}. Nothing was written.`
    : `Changed ${count}. Install your dependencies again, then run your type check and tests.`;
  const sections = [
    changes.map(({ file, diff }) => (dryRun ? diff : `changed ${file}`)).join('\n'),
    formatNotes('To check', notes, 'review'),
    formatNotes('To change by hand', notes, 'manual'),
    changes.length > 0 ? summary : 'No file was changed.',
  ];
  return sections.filter(Boolean).join('\n\n');
}

function formatNotes(title: string, notes: Note[], level: Note['level']): string {
  const places = new Map<string, string>();
  for (const note of notes.filter((each) => each.level === level)) {
    const advice = `    ${note.problem}\n    ${note.remedy}`;
    places.set(advice, `${places.get(advice) ?? ''}  ${note.file}:${note.line}\n`);
  }
  const groups = [...places].map(([advice, where]) => where + advice);
  return groups.length > 0 ? `${title}:\n${groups.join('\n\n')}` : '';
}
