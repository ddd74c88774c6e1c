export { type NodeHandler, type ToNodeHandlerOptions, toNodeHandler, toWebRequest } from './handler.js';
export * from './login/index.js';
export { type RunningServer, type ServeOptions, serve } from './serve.js';
