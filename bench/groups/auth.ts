import { startIssuer } from '../../test/support/issuer.js';
import type { Case, Subject } from '../harness/case.js';
import type { Program } from '../harness/launch.js';
import { type Load, overHttp } from '../harness/subjects.js';
import { callTool } from '../programs/operations.js';

const RESOURCE = 'https://mcp.example.com/mcp';

const program: Program = { name: 'auth-server', sdk: 'mcpwire' };
const load: Load = { operation: callTool(), era: 'modern' };

/** RS256 makes the longest of the usual tokens. */
const withToken: Subject = async (defer) => {
  const issuer = await startIssuer();
  defer(issuer.close);
  await issuer.rotate('RS256');
  const token = await issuer.token({ aud: RESOURCE, scope: 'notes:read notes:write' });
  const auth = { issuer: issuer.url, resource: RESOURCE, requiredScopes: ['notes:read'] };
  return overHttp(
    { ...program, settings: { auth } },
    { ...load, headers: { authorization: `Bearer ${token}` } },
  )(defer);
};

export const cases: Case[] = [
  {
    name: 'HTTP call with a token already seen',
    subjects: { mcpwire: withToken, 'without auth': overHttp(program, load) },
    // At most 1.2 times the cost, rounded to the strict side.
    targets: { 'without auth': 0.84 },
  },
];
