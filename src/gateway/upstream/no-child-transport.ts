/** Stands in for the transport of `child-transport.ts` on a runtime that cannot start processes. */
export class ChildTransport {
  constructor({ command }: { command: string }) {
    throw new Error(`This runtime cannot start the command "${command}". Mount its server by URL instead`);
  }
}
