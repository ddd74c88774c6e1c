import type * as OpenTelemetry from '@opentelemetry/api';
import { memoize } from '../../util/memo.js';
import { withoutUndefined } from '../../util/record.js';
import { ProtocolError } from '../errors.js';
import { connectionAttributes, errorTypeOf, metricAttributes, spanAttributes, targetOf } from './attributes.js';
import type { Operation, OperationInit, Peer, Traceable } from './operation.js';

const SCOPE = 'mcpwire';
/** The bucket boundaries of the duration histograms, in seconds, as the semantic conventions advise. */
const BUCKETS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300];

export async function createRecorder(): Promise<Recorder> {
  // Bundlers accept a missing package only if its import is inside `try`.
  try {
    return new Recorder(await import('@opentelemetry/api'));
  } catch (cause) {
    throw new Error('openTelemetry: true needs the package @opentelemetry/api', { cause });
  }
}

/** Creates the histograms once for each meter provider, since an application may register its own late. */
const histogramsOf = memoize((provider: OpenTelemetry.MeterProvider) => {
  const meter = provider.getMeter(SCOPE);
  const create = (name: string, description: string): OpenTelemetry.Histogram =>
    meter.createHistogram(name, { description, unit: 's', advice: { explicitBucketBoundaries: BUCKETS } });
  return {
    send: create('mcp.client.operation.duration', 'Time from sending an MCP message to its response'),
    receive: create('mcp.server.operation.duration', 'Time from receiving an MCP message to its response'),
    client: create('mcp.client.session.duration', 'Length of an MCP session, on the client'),
    server: create('mcp.server.session.duration', 'Length of an MCP session, on the server'),
  };
});

/** Writes spans and durations to the application's OpenTelemetry providers. */
export class Recorder {
  readonly #api: typeof OpenTelemetry;

  constructor(api: typeof OpenTelemetry) {
    this.#api = api;
  }

  start(init: OperationInit): Operation {
    const { context, metrics, trace, SpanKind, SpanStatusCode } = this.#api;
    const { role, message } = init;
    const startedAt = performance.now();
    const { parent, links } = this.#parentOf(init);
    const name = [message.method, targetOf(message)].filter(Boolean).join(' ');
    const kind = role === 'send' ? SpanKind.CLIENT : SpanKind.SERVER;
    const span = trace.getTracer(SCOPE).startSpan(name, { kind, links, attributes: spanAttributes(init) }, parent);
    const active = trace.setSpan(parent, span);
    return {
      message: role === 'send' && !init.isBroadcast ? this.#withContext(init, active) : message,
      setRequestId: (id) => void span.setAttribute('jsonrpc.request.id', String(id)),
      run: (work) => context.with(active, work),
      end(outcome) {
        const { error, cause } = outcome;
        const attributes = spanAttributes(init, outcome);
        if (attributes['error.type']) {
          span.setStatus({ code: SpanStatusCode.ERROR, message: (error ?? cause)?.message });
          if (cause && !(cause instanceof ProtocolError)) span.recordException(cause);
        }
        span.setAttributes(attributes).end();
        if (init.isTaskRun) return;
        const seconds = (performance.now() - startedAt) / 1000;
        histogramsOf(metrics.getMeterProvider())[role].record(seconds, metricAttributes(init, outcome), active);
      },
    };
  }

  recordSession(side: OperationInit['side'], peer: Peer, milliseconds: number, error: Error | undefined): void {
    const attributes = withoutUndefined({
      ...connectionAttributes(side, peer),
      'error.type': error && errorTypeOf(error),
    });
    histogramsOf(this.#api.metrics.getMeterProvider())[side].record(milliseconds / 1000, attributes);
  }

  /** A received message continues the trace in its `_meta`, and links to the span of the transport that brought it. */
  #parentOf({ role, message }: OperationInit): { parent: OpenTelemetry.Context; links: OpenTelemetry.Link[] } {
    const { context, propagation, trace } = this.#api;
    const ambient = context.active();
    if (role === 'send') return { parent: ambient, links: [] };
    // Propagators expect the values of HTTP headers.
    const texts = Object.entries(Object(message.params?._meta)).filter(([, value]) => typeof value === 'string');
    const parent = propagation.extract(ambient, Object.fromEntries(texts));
    const carrier = trace.getSpanContext(ambient);
    const isReplaced = carrier && carrier.spanId !== trace.getSpanContext(parent)?.spanId;
    return { parent, links: isReplaced ? [{ context: carrier }] : [] };
  }

  /** Adds the trace context to a message's `_meta`. A server leaves out its baggage, which is internal. */
  #withContext({ side, message }: OperationInit, active: OpenTelemetry.Context): Traceable {
    const { propagation } = this.#api;
    const added = {};
    propagation.inject(side === 'server' ? propagation.deleteBaggage(active) : active, added);
    if (Object.keys(added).length === 0) return message;
    return { ...message, params: { ...message.params, _meta: { ...Object(message.params?._meta), ...added } } };
  }
}
