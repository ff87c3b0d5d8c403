import { DescribeEventBusCommand, EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { errorName, safeName } from '../base/errors.js';
import { createLink, isNamed, type Link, type LinkOptions, sendOnce } from '../base/requests.js';
import type { System } from '../base/time.js';
import type { Publisher, PublishFailure } from './publisher.js';

/** The entries of a call must add up to less than 1 MB. */
const LIMITS = { count: 10, bytes: 1_048_575 };

const ENTRY_FAILURES = new Map<string, PublishFailure['kind']>([
  ['MalformedDetail', 'rejected'],
  ['InvalidArgument', 'rejected'],
  ['RedactionFailure', 'rejected'],
  ['NotAuthorizedForSourceException', 'rejected'],
  ['NotAuthorizedForDetailTypeException', 'rejected'],
  ['ThrottlingException', 'outage'],
  ['InvalidAccountIdException', 'outage'],
]);

export function createEventBridgeLink(options: LinkOptions, system: System): Link {
  return createLink((config) => new EventBridgeClient({ ...config, cacheMiddleware: true }), options, system);
}

export function createEventBridgePublisher(link: Link, busArn: string): Publisher {
  const publisher: Publisher = {
    limits: LIMITS,
    sizeOf: ({ source, type, detail }) =>
      Buffer.byteLength(source) + Buffer.byteLength(type) + Buffer.byteLength(detail),

    async publish(batch, deadline) {
      const Entries = batch.map(({ source, type, detail, traceHeader }) => ({
        EventBusName: busArn,
        Source: source,
        DetailType: type,
        Detail: detail,
        TraceHeader: traceHeader,
      }));
      try {
        const results = (await sendOnce({ link, deadline }, new PutEventsCommand({ Entries }))).Entries ?? [];
        // The call succeeds even when entries fail, so only an id counts as acceptance.
        return batch.map((_, index) => {
          if (results[index]?.EventId && !results[index].ErrorCode) return undefined;
          const code = safeName(results[index]?.ErrorCode, 'NoResult');
          return { kind: ENTRY_FAILURES.get(code) ?? 'unexplained', code };
        });
      } catch (error) {
        const code = errorName(error);
        if (code !== 'ValidationException' && code !== 'AccessDeniedException') {
          return batch.map(() => ({ kind: 'outage', code }));
        }
        // A policy can deny one source or type, and then treats all such entries alike.
        const kinds = new Set(batch.map(({ source, type }) => JSON.stringify([source, type])));
        const alike = batch.length === 1 || (code === 'AccessDeniedException' && kinds.size === 1);
        if (alike) return batch.map(() => ({ kind: 'unexplained', code }));
        // One bad entry fails the whole call, and must not take the others with it.
        return (await Promise.all(batch.map((entry) => publisher.publish([entry], deadline)))).flat();
      }
    },

    mayExist: (deadline) =>
      sendOnce({ link, deadline }, new DescribeEventBusCommand({ Name: busArn })).then(
        () => true,
        (error) => !isNamed(error, 'ResourceNotFoundException'),
      ),
  };
  return publisher;
}
