import { ChangeMessageVisibilityBatchCommand, SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { chunk } from '../base/batches.js';
import { OutboxError, safeName } from '../base/errors.js';
import { type Connection, createLink, type Link, type LinkOptions, request } from '../base/requests.js';
import type { System } from '../base/time.js';

/** An SQS queue, and the time by which requests to it must end. */
export interface Queue extends Connection {
  readonly url: string;
}

function createSqsClient(config: object): SQSClient {
  // A queue's URL only names the queue. The endpoint comes from the settings, as for every other client.
  return new SQSClient({ ...config, useQueueUrlAsEndpoint: false, cacheMiddleware: true });
}

/** Uses the caller's SQS client if there is one, and otherwise makes one. */
export function createSqsLink(options: LinkOptions, system: System): Link {
  return createLink(createSqsClient, options, system);
}

/**
 * Sends a message to a consumer's own queue, with no trace header. A long backlog of held events passes from one
 * invocation to the next this way. Each pass moves the cursor, but Lambda would take the chain for a loop, and cut it
 * after about 16.
 */
export async function sendMessage(queue: Queue, body: string, delaySeconds?: number): Promise<void> {
  const command = new SendMessageCommand({ QueueUrl: queue.url, MessageBody: body, DelaySeconds: delaySeconds });
  // On the command, since the client may be the user's. This step is after tracers add the header, and before signing.
  // Our own client keeps the steps of its first `SendMessageCommand` for all, so make one nowhere else.
  command.middlewareStack.add(
    (next) => (args) => {
      const { headers } = args.request as { headers: Record<string, string> };
      for (const name of Object.keys(headers)) if (name.toLowerCase() === 'x-amzn-trace-id') delete headers[name];
      return next(args);
    },
    { step: 'finalizeRequest', priority: 'high' },
  );
  await request(queue, command);
}

/** Sets when received messages can be received again. Entries can fail one by one, so it throws unless all were set. */
export async function setVisibility(
  queue: Queue,
  messages: readonly { readonly receiptHandle: string; readonly seconds: number }[],
): Promise<void> {
  const sends = chunk(messages, 10).map((batch) => {
    const Entries = batch.map(({ receiptHandle, seconds }, index) => ({
      Id: `${index}`,
      ReceiptHandle: receiptHandle,
      VisibilityTimeout: seconds,
    }));
    return request(queue, new ChangeMessageVisibilityBatchCommand({ QueueUrl: queue.url, Entries }));
  });
  const failed = (await Promise.all(sends)).flatMap(({ Failed = [] }) => Failed);
  if (failed.length === 0) return;
  const code = safeName(failed[0]?.Code, 'Unknown');
  throw new OutboxError(
    'REQUEST_FAILED',
    `SQS did not set the visibility of ${failed.length} of ${messages.length} messages (${code}).`,
  );
}

/** The URL of the queue that an ARN names. */
export function queueUrlOf(arn = ''): string {
  const [, partition, , region, account, name] = arn.split(':');
  if (!name) throw new OutboxError('INVALID_CONFIG', 'The records name no queue. Pass { queueUrl }.');
  return `https://sqs.${region}.amazonaws.com${partition === 'aws-cn' ? '.cn' : ''}/${account}/${name}`;
}
