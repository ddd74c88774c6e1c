export type Severity = 'error' | 'warning';

/** Each rule's severity and remedy. An error is what a host or a model API refuses, or a hole in security. */
const RULES = {
  'stray-output': ['error', 'Log to stderr. Over stdio, stdout may carry only JSON-RPC messages, one to a line.'],
  'list-failed': ['error', 'Answer the request with a list, or do not declare the capability.'],
  'list-missing': ['warning', 'Answer the request, if only with an empty list, or do not declare the capability.'],
  'invalid-item': ['error', 'Correct the field. Many hosts drop the whole list for one invalid item.'],
  'duplicate-name': ['error', 'Give each a name of its own.'],
  'invalid-name': ['error', 'Use up to 64 letters, digits, _ and -, and start with a letter or _.'],
  'unportable-name': ['warning', 'Use up to 64 letters, digits, _ and -, and start with a letter or _.'],
  'argument-name': ['error', 'Use up to 64 letters, digits, _, . and -.'],
  'invalid-schema': ['error', 'Correct the keyword, so that the schema is valid JSON Schema.'],
  'broken-reference': ['error', 'Put the definition under the $defs of this schema, or write it in place.'],
  'root-keyword': ['error', 'Make the root one object with all the fields, or move the keyword into a property.'],
  'array-items': ['error', 'Give "items" one schema. {} takes anything, and a tuple goes in "prefixItems".'],
  'unportable-schema': [
    'warning',
    'Write plain JSON Schema 2020-12, with an object under "properties" for each field.',
  ],
  'unportable-pattern': ['warning', 'Write a plain pattern that JavaScript takes with the u flag.'],
  'invalid-uri': ['error', 'Use an absolute URI such as notes://today, and for a template the syntax of RFC 6570.'],
  'missing-description': ['warning', 'Say what it does and when to use it. A model chooses by this text.'],
  'missing-argument-description': ['warning', 'Describe each argument: its meaning, its unit or format, an example.'],
  'missing-annotations': ['warning', 'Set readOnlyHint, and for a tool that writes also destructiveHint.'],
  'origin-unchecked': ['error', 'Answer 403 to a request whose Origin header names a site that you do not trust.'],
  'origin-open': ['warning', 'Answer 403 to a request whose Origin header names a site that you do not trust.'],
  'oauth-challenge': ['warning', 'Send WWW-Authenticate: Bearer resource_metadata="<its URL>" with each 401.'],
  'oauth-missing': ['warning', 'To let users log in, publish /.well-known/oauth-protected-resource.'],
  'oauth-resource': [
    'error',
    'Publish metadata with this URL as "resource" and the issuer in "authorization_servers".',
  ],
  'oauth-issuer': ['error', 'The issuer must publish RFC 8414 or OpenID metadata with its own URL, https and S256.'],
  'oauth-registration': ['warning', 'Turn on client ID metadata documents or dynamic registration at the issuer.'],
} as const satisfies Record<string, readonly [Severity, string]>;

export type Rule = keyof typeof RULES;

export const RULE_NAMES = Object.keys(RULES) as Rule[];

export interface Finding {
  rule: Rule;
  severity: Severity;
  /** What has the fault, such as `tool search` or `server`. */
  subject: string;
  message: string;
  remedy: string;
}

/** Records a fault of one subject. */
export type Report = (rule: Rule, message: string) => void;

export function reporter(findings: Finding[], subject: string): Report {
  return (rule, message) => {
    const [severity, remedy] = RULES[rule];
    findings.push({ rule, severity, subject, message, remedy });
  };
}
