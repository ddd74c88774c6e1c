// Everything that one side may send, in any revision.
import * as z from 'zod';
import { emptyResult } from './base.js';
import * as completion from './completion.js';
import * as elicitation from './elicitation.js';
import { inputRequiredResult } from './input.js';
import * as tasks from './legacy-tasks.js';
import * as lifecycle from './lifecycle.js';
import { once } from './once.js';
import * as prompts from './prompts.js';
import * as resources from './resources.js';
import * as roots from './roots.js';
import * as sampling from './sampling.js';
import * as subscriptions from './subscriptions.js';
import * as tools from './tools.js';
import * as utilities from './utilities.js';

export const clientRequest = once(() =>
  z.discriminatedUnion('method', [
    tools.callToolRequest(),
    tools.listToolsRequest(),
    prompts.getPromptRequest(),
    prompts.listPromptsRequest(),
    resources.readResourceRequest(),
    resources.listResourcesRequest(),
    resources.listResourceTemplatesRequest(),
    completion.completeRequest(),
    lifecycle.discoverRequest(),
    lifecycle.initializeRequest(),
    utilities.pingRequest(),
    utilities.setLevelRequest(),
    subscriptions.subscriptionsListenRequest(),
    subscriptions.subscribeRequest(),
    subscriptions.unsubscribeRequest(),
    tasks.getTaskRequest(),
    tasks.getTaskPayloadRequest(),
    tasks.listTasksRequest(),
    tasks.cancelTaskRequest(),
  ]),
);

export const serverRequest = once(() =>
  z.discriminatedUnion('method', [
    elicitation.elicitRequest(),
    sampling.createMessageRequest(),
    roots.listRootsRequest(),
    utilities.pingRequest(),
    tasks.getTaskRequest(),
    tasks.getTaskPayloadRequest(),
    tasks.listTasksRequest(),
    tasks.cancelTaskRequest(),
  ]),
);

export const clientNotification = once(() =>
  z.discriminatedUnion('method', [
    utilities.cancelledNotification(),
    utilities.progressNotification(),
    lifecycle.initializedNotification(),
    roots.rootsListChangedNotification(),
    tasks.taskStatusNotification(),
  ]),
);

export const serverNotification = once(() =>
  z.discriminatedUnion('method', [
    utilities.progressNotification(),
    utilities.loggingMessageNotification(),
    utilities.cancelledNotification(),
    resources.resourceUpdatedNotification(),
    resources.resourceListChangedNotification(),
    tools.toolListChangedNotification(),
    prompts.promptListChangedNotification(),
    subscriptions.subscriptionsAcknowledgedNotification(),
    elicitation.elicitationCompleteNotification(),
    tasks.taskStatusNotification(),
  ]),
);

// These two unions accept any result, since an empty result allows any field. Validate by method for a real check.
export const clientResult = once(() =>
  z.union([emptyResult(), elicitation.elicitResult(), sampling.createMessageResult(), roots.listRootsResult()]),
);

export const serverResult = once(() =>
  z.union([
    emptyResult(),
    tools.callToolResult(),
    tools.listToolsResult(),
    prompts.getPromptResult(),
    prompts.listPromptsResult(),
    resources.readResourceResult(),
    resources.listResourcesResult(),
    resources.listResourceTemplatesResult(),
    completion.completeResult(),
    lifecycle.discoverResult(),
    lifecycle.initializeResult(),
    subscriptions.subscriptionsListenResult(),
    inputRequiredResult(),
  ]),
);
