/**
 * In the `_meta` of `subscriptions/listen`. A client that replaces a stream to change its URIs gives both streams the same
 * random value, so that the server subscribes and unsubscribes only the URIs that differ.
 */
export const SUBSCRIPTION_GROUP_META_KEY = 'mcpwire/subscriptionGroup';

/** In the `_meta` of an acknowledgement, if the instance that sends it has an earlier stream of the group. */
export const REPLACES_META_KEY = 'mcpwire/replaces';

export interface ReplacedStream {
  /** Its subscription id. */
  id: string | number;
  /** The notifications that it was sent before the new stream began, not counting its acknowledgement. */
  sent: number;
}
