/** The tests that spend their time starting programs. They stay beside their areas, and `npm test` leaves them out. */
export const PROCESS_TESTS = [
  'test/cli/**/*.test.ts',
  'test/{client,server}/stdio.test.ts',
  'test/gateway/{callers,chains,entries,factories,instances,official-clients,relaying,supervising}.test.ts',
  'test/host/connect-all.test.ts',
  'test/interop/**/*.test.ts',
  'test/{migrate,parity}/behaviour.test.ts',
  'test/project/docs.test.ts',
];
