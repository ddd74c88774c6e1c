import { context, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { Client } from 'mcpwire/client';
import { McpServer } from 'mcpwire/server';
import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { INFO, listen } from '../support/wire.js';

const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
propagation.setGlobalPropagator(new W3CTraceContextPropagator());
beforeEach(() => exporter.reset());

async function callFailingTool(openTelemetry: boolean) {
  const server = new McpServer(INFO, { openTelemetry, onerror: vi.fn() });
  server.registerTool('work', {}, () => {
    trace.getActiveSpan()?.setAttribute('inside', true);
    throw new RangeError('too far');
  });
  const client = new Client(INFO, { openTelemetry });
  await client.connect((await listen(server)).url);
  onTestFinished(() => client.close());
  await client.callTool({ name: 'work' });
}

it('joins the spans of client and server through _meta', async () => {
  await callFailingTool(true);
  const [server, client] = exporter.getFinishedSpans().filter(({ name }) => name === 'tools/call work');
  expect([server.kind, client.kind]).toEqual([SpanKind.SERVER, SpanKind.CLIENT]);
  expect(server.parentSpanContext).toMatchObject({ spanId: client.spanContext().spanId, isRemote: true });
  expect(server.attributes).toMatchObject({ 'gen_ai.tool.name': 'work', 'error.type': 'RangeError', inside: true });
  expect([client.status.code, client.attributes['error.type']]).toEqual([SpanStatusCode.ERROR, 'tool_error']);
});

it('makes no span unless asked to', async () => {
  await callFailingTool(false);
  expect(exporter.getFinishedSpans()).toEqual([]);
});
