import { type Peers, ProtocolError, type Result, type ServerContext, ToolError } from '../../server/index.js';
import { reported, stateLost } from '../upstream/upstream.js';
import type { Holder, HolderMessage, HolderReply, Operation } from './holder.js';
import type { Claim } from './record.js';
import { exposeRequester, type Requester } from './requester.js';

/** How many holders a request tries. It goes to another only if it has not run. */
const MAX_ATTEMPTS = 5;

/**
 * Runs an operation on the instance that holds its caller's connection. This one takes over if that instance is gone.
 * `findHolder` gives this instance's current holder.
 */
export async function runAtHolder(
  findHolder: () => Promise<Holder>,
  operation: Operation,
  requester: Requester<ServerContext>,
): Promise<Result> {
  const isCall = operation.kind === 'send';
  let stale: Claim | undefined;
  for (let attempt = 1; ; attempt++) {
    const holder = await findHolder();
    const { instance, site, upstream } = holder.options;
    const server = `upstream server "${site.name}"`;
    if (attempt > MAX_ATTEMPTS)
      throw new ToolError(`No instance holds the ${server}. This request has not run. Try again.`);
    const options = { claims: isCall || operation.kind === 'watch', stale, isCall };
    const placement = await holder.leases.place(requester, options).catch((error) => {
      // A list that fails is reported, but the backend reports its own outage.
      if (operation.kind === 'list' && error instanceof ProtocolError) reported.add(error);
      throw error;
    });
    const { peers } = instance;
    // A holder that was only slow or draining must end its subscriptions, so that they move.
    const announceTakeover = ({ instance }: Claim): void =>
      peers?.notify(
        upstream.service,
        { kind: 'taken', callerId: requester.caller.id } satisfies HolderMessage,
        instance,
      );
    if (stale) announceTakeover(stale);
    if (holder.isRetired && !placement.loss) continue;
    if (!placement.elsewhere || !peers) return holder.run(operation, requester, placement);

    stale = placement.elsewhere;
    const reply = await forward(holder, peers, stale.instance, operation, requester);
    if (reply.status === 'done') return reply.result;
    if (reply.status === 'absent' || reply.status === 'refused' || (!isCall && reply.status !== 'interrupted'))
      continue;
    // Take over now, so that this error is the only one that tells the caller.
    const isReplaced =
      reply.status !== 'interrupted' &&
      (await holder.leases.place(requester, { ...options, stale }).catch(() => undefined));
    if (!isReplaced)
      throw new ToolError(`The instance that runs the ${server} cannot be reached. This request may have run.`);
    announceTakeover(stale);
    throw stateLost(`The instance that ran the ${server} has stopped`, true);
  }
}

async function forward(
  holder: Holder,
  peers: Peers,
  instance: string,
  operation: Operation,
  requester: Requester<ServerContext>,
): Promise<HolderReply | { status: 'absent' | 'gone' | 'interrupted' }> {
  const { packed, stop } = exposeRequester(requester, peers);
  const isBackground = operation.kind === 'watch';
  // The callbacks are needed until this call ends and, unless it is a watch, until the caller's next request.
  let users = isBackground ? 1 : 2;
  const release = (): void => void (--users === 0 && stop());
  if (!isBackground) holder.keepLatest(requester, release);
  try {
    const message: HolderMessage = { kind: 'run', operation, requester: packed };
    const options = { signal: requester.signal, isBackground };
    const outcome = await peers.call<HolderReply>(instance, holder.options.upstream.service, message, options);
    return outcome.status === 'answered' ? outcome.value : outcome;
  } catch (error) {
    // The other instance has reported the cause.
    if (error instanceof ToolError) reported.add(error);
    throw error;
  } finally {
    release();
  }
}
