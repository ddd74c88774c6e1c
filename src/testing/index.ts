export { MockTransport } from './mock-transport.js';
export { type TestAnswers, type TestClientOptions, testClient } from './test-client.js';
