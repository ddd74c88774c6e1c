export type { TaskOptions, ToolContext } from '../catalog/tool.js';
export { createTaskWorker, type TaskWorkerHandle, type TaskWorkerOptions } from './create-worker.js';
