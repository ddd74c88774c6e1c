const SECRET_NAMES = [
  /^\.env|\.env$|^env\.(local|dev|prod|stag|test)|^\.dev\.vars/,
  /^\.(npmrc|yarnrc|netrc|pypirc|pgpass|htpasswd|git|ssh|aws|azure|gnupg|kube|docker|mcpregistry_)/,
  /^id_(rsa|dsa|ecdsa|ed25519)/,
  /\.(key|p8|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)$/,
  /^\.?(secrets?|credentials?|api[_-]?keys?|kubeconfig)$/,
  /(^|[._-])(secrets?|credentials?|tokens?|passwords?|api[_-]?keys?|service[_-]?account(key)?)([._-].*)?\.(json|ya?ml|toml|ini|txt|csv)$/,
  // The files of hosts hold the variables and headers of their servers.
  /^\.?mcp\.json$|^claude_desktop_config\.json$|^\.(claude(\.json)?|codex|gemini)$/,
];
const BACKUP_SUFFIX = /(\.(bak|backup|old|orig|save|swp|\d+)|~)+$/;

const SECRETS_IN_ANY_FILE = [
  /-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----[^"'`]{0,200}?[\w+/]{40}/,
  // Tokens of GitHub, GitLab, npm, Slack, Stripe, Anthropic and OpenAI, and the key ids of AWS.
  /\b(gh[pousr]_|github_pat_|glpat-|npm_(?=[a-zA-Z\d]{36})|xox[abp]-|[sr]k_live_|sk-(ant|proj)-)(?=[\w-]{0,40}\d)[\w-]{20}/,
  /\bAKIA(?![A-Z\d]{9}EXAMPLE)[A-Z\d]{16}\b/,
];
/** Secrets in files other than code. A value needs a digit, which a placeholder such as `your-password` lacks. */
const SECRETS_IN_DATA = [
  /^(export )?[A-Z\d_]*(SECRET|TOKEN|PASSWORD|_KEY) ?= ?["']?(?=[\w+/-]{0,40}\d)[\w+/-]{16}/m,
  /:\/\/[\w.-]*:(?=[\w%+-]{0,40}\d)[\w%+-]{12,200}@/,
  // A private JSON Web Key.
  /"kty"[^{}]{0,4000}"d": ?"[\w-]{40}|"d": ?"[\w-]{40}[^{}]{0,4000}"kty"/,
];

/** Whether a file holds secrets, going by the names in its path or by a key, token or password in its content. */
export function isSecret(path: string, content: Buffer): boolean {
  const names = path.toLowerCase().split(/[/\\]/);
  const isCode = /\.[cm]?[jt]sx?$/.test(path) && !names.at(-1)?.startsWith('.env');
  // Without its zero bytes, the UTF-16 that PowerShell writes reads as ASCII too.
  const text = content.toString('latin1').replaceAll('\0', '');
  const has = (patterns: RegExp[], value: string): boolean => patterns.some((pattern) => pattern.test(value));
  if (has(SECRETS_IN_ANY_FILE, text)) return true;
  return (
    !isCode && (has(SECRETS_IN_DATA, text) || names.some((name) => has(SECRET_NAMES, name.replace(BACKUP_SUFFIX, ''))))
  );
}
