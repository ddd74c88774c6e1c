export { requireScopes, type ScopeChallenge, type ScopeChallengeHandler } from '../catalog/access.js';
