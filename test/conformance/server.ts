// Serves the fixture over HTTP and prints its URL, or serves it over stdio when given --stdio.
import { parseArgs } from 'node:util';
import { serve } from 'mcpwire/node';
import { serveStdio } from 'mcpwire/server/stdio';
import { createEventStore } from './fixture/event-store.js';
import { createFixture } from './fixture.js';

const { values } = parseArgs({ options: { stdio: { type: 'boolean' }, port: { type: 'string', default: '0' } } });

if (values.stdio) {
  serveStdio(createFixture());
} else {
  const { url } = await serve(createFixture(), {
    port: Number(values.port),
    eventStore: createEventStore(),
    retryInterval: 100,
  });
  console.log(url.href);
}
