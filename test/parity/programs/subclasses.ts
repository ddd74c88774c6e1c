// These member names are free on the official classes.
import { Client } from '@modelcontextprotocol/client';
import { Server } from '@modelcontextprotocol/server';
import { info, linked, observe, text } from './observe.js';

const seen: string[] = [];

class Notes extends Server {
  private options = { upper: true };
  private ready = true;
  private info = 'mine';
  private peers = ['a'];
  constructor() {
    super(info, { capabilities: { tools: {} }, instructions: 'Notes' });
    this.setRequestHandler('tools/call', () =>
      text([this.options.upper, this.ready, this.info, this.peers, this.report(), this.link()]),
    );
  }
  report = () => 'report';
  link = () => 'link';
}
await observe('subclass of Server', async () => {
  const client = await linked(new Notes());
  return [client.getServerVersion(), client.getInstructions(), (await client.callTool({ name: 'x' })).content];
});

class Host extends Client {
  private options = { retries: 1 };
  private info = 'mine';
  private capabilities = ['own'];
  override callTool(...args: Parameters<Client['callTool']>) {
    seen.push(`${this.options.retries} ${this.info} ${this.capabilities}`);
    return super.callTool(...args);
  }
}
await observe('subclass of Client', async () => [
  (await (await linked(new Notes(), new Host(info))).callTool({ name: 'x' })).isError,
  seen.splice(0),
]);
