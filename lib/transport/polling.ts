import {
  GetQueueAttributesCommand,
  type Message,
  type ReceiveMessageCommand,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import type { SQSRecord } from 'aws-lambda';
import { Consumer as Poller } from 'sqs-consumer';
import { request, sendOnce } from '../base/requests.js';
import { SECOND } from '../base/time.js';
import type { Queue } from './queue.js';

/** Short, since a stop waits for it. To cut a poll off would hide whatever SQS had just given it. */
export const POLL_SECONDS = 5;
const PAUSE_AFTER_FAILURE_MS = 2 * SECOND;

export interface PolledQueue extends Queue {
  readonly arn: string;
  readonly visibilitySeconds: number;
}

export async function describeQueue(queue: Queue): Promise<PolledQueue> {
  const AttributeNames = ['QueueArn' as const, 'VisibilityTimeout' as const];
  const { Attributes = {} } = await request(
    queue,
    new GetQueueAttributesCommand({ QueueUrl: queue.url, AttributeNames }),
  );
  return { ...queue, arn: Attributes.QueueArn as string, visibilitySeconds: Number(Attributes.VisibilityTimeout) };
}

/** A message as Lambda would hand it over. */
function recordOf(message: Message, queueArn: string): SQSRecord {
  const attributes = Object.entries(message.MessageAttributes ?? {}).map(([name, value]) => {
    const binaryValue = value.BinaryValue && Buffer.from(value.BinaryValue).toString('base64');
    return [name, { dataType: value.DataType, stringValue: value.StringValue, binaryValue }];
  });
  return {
    messageId: message.MessageId as string,
    receiptHandle: message.ReceiptHandle as string,
    body: message.Body as string,
    attributes: message.Attributes as SQSRecord['attributes'],
    messageAttributes: Object.fromEntries(attributes),
    md5OfBody: message.MD5OfBody as string,
    eventSource: 'aws:sqs',
    eventSourceARN: queueArn,
    awsRegion: queueArn.split(':')[3] as string,
  };
}

export interface Polling {
  readonly batchSize: number;
  /** Returns the ids of the messages to delete, and never throws. */
  handle(records: SQSRecord[]): Promise<readonly string[]>;
  onError(action: 'receive' | 'delete', error: unknown): void;
}

/** Takes one batch after another. The function that it returns ends that, once the last batch has been deleted. */
export function startPolling(queue: PolledQueue, { batchSize, handle, onError }: Polling): () => Promise<void> {
  let failed = false;
  async function send(command: ReceiveMessageCommand): Promise<unknown> {
    const receives = 'WaitTimeSeconds' in command.input;
    try {
      return await (receives ? sendOnce : request)(queue, command);
    } catch (error) {
      failed = true;
      onError(receives ? 'receive' : 'delete', error);
      throw error;
    }
  }

  const poller = Poller.create({
    queueUrl: queue.url,
    sqs: { send } as SQSClient,
    batchSize,
    waitTimeSeconds: POLL_SECONDS,
    messageSystemAttributeNames: ['All'],
    messageAttributeNames: ['All'],
    // Every request and every batch has a limit of its own.
    pollingCompleteWaitTimeMs: Infinity,
    // The library pauses after some errors only, and would spin on the others.
    authenticationErrorTimeout: 0,
    async preReceiveMessageCallback() {
      if (failed) await queue.link.system.sleep(PAUSE_AFTER_FAILURE_MS);
      failed = false;
    },
    async handleMessageBatch(messages) {
      const done = await handle(messages.map((message) => recordOf(message, queue.arn)));
      // One poll can return a message twice, and SQS refuses a batch that repeats an id.
      return [...new Set(done)].map((id) => messages.findLast(({ MessageId }) => MessageId === id) as Message);
    },
  });
  // `send` has reported it. With no listener, it would be thrown.
  poller.on('error', () => {});
  poller.start();
  return () =>
    new Promise((resolve) => {
      poller.once('stopped', () => resolve());
      poller.stop();
    });
}
