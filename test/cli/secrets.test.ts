import { expect, test } from 'vitest';
import { isSecret } from '../../src/cli/project/secrets.js';

const RANDOM = 'A1b2C3d4'.repeat(8);
const pem = (kind: string, headers = '') => `-----BEGIN ${kind}-----\n${headers}${RANDOM}`;

test.each([
  '.ENV',
  '.env~',
  'env.production',
  'prod.env.bak',
  'config/secrets.yaml~',
  'terraform.tfstate.backup',
  'api_key.txt',
  'passwords.csv',
  'kubeconfig',
  '.codex/config.toml',
  '.gemini/settings.json',
  'claude_desktop_config.json',
])('%s is a secret by its name', (path) => {
  expect(isSecret(path, Buffer.from('text'))).toBe(true);
});

test.each([
  ['site.pem', pem('RSA PRIVATE KEY', 'Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n')],
  ['mine.asc', pem('PGP PRIVATE KEY BLOCK', 'Version: 1\n\n')],
  ['windows.pem', Buffer.from(`\uFEFF${pem('PRIVATE KEY')}`, 'utf16le')],
  ['firebase.json', JSON.stringify({ private_key: pem('PRIVATE KEY') })],
  ['signing.json', JSON.stringify({ kty: 'EC', d: RANDOM })],
  ['config.ts', `export const token = 'ghp_${RANDOM}';`],
  ['settings.yml', `key: sk-ant-api03-${RANDOM}`],
  ['run.sh', `set -e\nexport DB_PASSWORD="${RANDOM}"`],
  ['db.ini', `url=postgres://app:${RANDOM}@db/app`],
])('%s is a secret by its content', (path, content) => {
  expect(isSecret(path, Buffer.from(content))).toBe(true);
});

test.each([
  ['src/secrets.ts', 'export const key = process.env.API_KEY ?? process.env.npm_package_dependencies_base64;'],
  ['src/pem.ts', `const start = '-----BEGIN PRIVATE KEY-----'; const alphabet = '${RANDOM}';`],
  [
    'set-up.md',
    'API_KEY=your-key-goes-in-this-place\npostgres://user:password@localhost:5432/app ghp_xxxxxxxxxxxxxxxxxxxxxxxx',
  ],
  ['site.pem', pem('CERTIFICATE')],
  ['keys.json', JSON.stringify({ kty: 'EC', x: RANDOM })],
  ['environment.json', '{}'],
])('%s is not a secret', (path, content) => {
  expect(isSecret(path, Buffer.from(content))).toBe(false);
});
