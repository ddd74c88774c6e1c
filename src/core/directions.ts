// Everything that one side may send, in any revision.
import * as z from 'zod';
import { emptyResult } from './base.js';
import { completeRequest, completeResult } from './completion.js';
import { elicitationCompleteNotification, elicitRequest, elicitResult } from './elicitation.js';
import { inputRequiredResult } from './input.js';
import {
  cancelTaskRequest,
  getTaskPayloadRequest,
  getTaskRequest,
  listTasksRequest,
  taskStatusNotification,
} from './legacy-tasks.js';
import {
  discoverRequest,
  discoverResult,
  initializedNotification,
  initializeRequest,
  initializeResult,
} from './lifecycle.js';
import { once } from './once.js';
import {
  getPromptRequest,
  getPromptResult,
  listPromptsRequest,
  listPromptsResult,
  promptListChangedNotification,
} from './prompts.js';
import {
  listResourcesRequest,
  listResourcesResult,
  listResourceTemplatesRequest,
  listResourceTemplatesResult,
  readResourceRequest,
  readResourceResult,
  resourceListChangedNotification,
  resourceUpdatedNotification,
} from './resources.js';
import { listRootsRequest, listRootsResult, rootsListChangedNotification } from './roots.js';
import { createMessageRequest, createMessageResult } from './sampling.js';
import {
  subscribeRequest,
  subscriptionsAcknowledgedNotification,
  subscriptionsListenRequest,
  subscriptionsListenResult,
  unsubscribeRequest,
} from './subscriptions.js';
import {
  callToolRequest,
  callToolResult,
  listToolsRequest,
  listToolsResult,
  toolListChangedNotification,
} from './tools.js';
import {
  cancelledNotification,
  loggingMessageNotification,
  pingRequest,
  progressNotification,
  setLevelRequest,
} from './utilities.js';

export const clientRequest = once(() =>
  z.discriminatedUnion('method', [
    callToolRequest(),
    listToolsRequest(),
    getPromptRequest(),
    listPromptsRequest(),
    readResourceRequest(),
    listResourcesRequest(),
    listResourceTemplatesRequest(),
    completeRequest(),
    discoverRequest(),
    initializeRequest(),
    pingRequest(),
    setLevelRequest(),
    subscriptionsListenRequest(),
    subscribeRequest(),
    unsubscribeRequest(),
    getTaskRequest(),
    getTaskPayloadRequest(),
    listTasksRequest(),
    cancelTaskRequest(),
  ]),
);

export const serverRequest = once(() =>
  z.discriminatedUnion('method', [
    elicitRequest(),
    createMessageRequest(),
    listRootsRequest(),
    pingRequest(),
    getTaskRequest(),
    getTaskPayloadRequest(),
    listTasksRequest(),
    cancelTaskRequest(),
  ]),
);

export const clientNotification = once(() =>
  z.discriminatedUnion('method', [
    cancelledNotification(),
    progressNotification(),
    initializedNotification(),
    rootsListChangedNotification(),
    taskStatusNotification(),
  ]),
);

export const serverNotification = once(() =>
  z.discriminatedUnion('method', [
    progressNotification(),
    loggingMessageNotification(),
    cancelledNotification(),
    resourceUpdatedNotification(),
    resourceListChangedNotification(),
    toolListChangedNotification(),
    promptListChangedNotification(),
    subscriptionsAcknowledgedNotification(),
    elicitationCompleteNotification(),
    taskStatusNotification(),
  ]),
);

// An empty result may carry any field, so these two take every result: only its method says what a result must hold.
export const clientResult = once(() =>
  z.union([emptyResult(), elicitResult(), createMessageResult(), listRootsResult()]),
);

export const serverResult = once(() =>
  z.union([
    emptyResult(),
    callToolResult(),
    listToolsResult(),
    getPromptResult(),
    listPromptsResult(),
    readResourceResult(),
    listResourcesResult(),
    listResourceTemplatesResult(),
    completeResult(),
    discoverResult(),
    initializeResult(),
    subscriptionsListenResult(),
    inputRequiredResult(),
  ]),
);
