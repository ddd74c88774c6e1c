import type { StandardSchemaV1 } from '@standard-schema/spec';
import { LIMITS } from './limits.js';

const LONGEST_ISSUE = 300;

/** The path and cause of each issue, in one bounded line. */
export function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const shown = issues.slice(0, LIMITS.reportedIssues).map(({ path = [], message }) => {
    const where = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
    return (where ? `${where}: ${message}` : message).slice(0, LONGEST_ISSUE);
  });
  const more = issues.length - shown.length;
  return shown.join('; ') + (more > 0 ? `; and ${more} more` : '');
}
