import {
  DeleteMessageBatchCommand,
  GetQueueAttributesCommand,
  type Message,
  ReceiveMessageCommand,
} from '@aws-sdk/client-sqs';
import type { SQSRecord } from 'aws-lambda';
import { OutboxError, safeName } from '../base/errors.js';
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
  /** SQS has answered a poll. */
  onPolled(): void;
  onError(action: 'receive messages' | 'delete messages', error: unknown): void;
}

async function receive(queue: Queue, batchSize: number): Promise<Message[]> {
  const command = new ReceiveMessageCommand({
    QueueUrl: queue.url,
    MaxNumberOfMessages: batchSize,
    WaitTimeSeconds: POLL_SECONDS,
    MessageSystemAttributeNames: ['All'],
    MessageAttributeNames: ['All'],
  });
  return (await sendOnce(queue, command)).Messages ?? [];
}

/** Entries can fail one by one, so it throws unless all were deleted. */
async function deleteMessages(queue: Queue, messages: readonly Message[], ids: readonly string[]): Promise<void> {
  // One poll can return a message twice, and only its last receipt deletes it.
  const Entries = [...new Set(ids)].map((id, index) => ({
    Id: `${index}`,
    ReceiptHandle: messages.findLast(({ MessageId }) => MessageId === id)?.ReceiptHandle,
  }));
  if (Entries.length === 0) return;
  const { Failed = [] } = await request(queue, new DeleteMessageBatchCommand({ QueueUrl: queue.url, Entries }));
  if (Failed.length === 0) return;
  const code = safeName(Failed[0]?.Code, 'Unknown');
  throw new OutboxError(
    'REQUEST_FAILED',
    `SQS did not delete ${Failed.length} of ${Entries.length} messages (${code}).`,
  );
}

/** Takes one batch after another. The function that it returns ends that, once the last batch has been deleted. */
export function startPolling(
  queue: PolledQueue,
  { batchSize, handle, onPolled, onError }: Polling,
): () => Promise<void> {
  let stopping = false;
  async function poll(): Promise<void> {
    while (!stopping) {
      const messages = await receive(queue, batchSize).catch(async (error) => {
        onError('receive messages', error);
        await queue.link.system.sleep(PAUSE_AFTER_FAILURE_MS);
      });
      if (messages) onPolled();
      if (!messages?.length) continue;
      const done = await handle(messages.map((message) => recordOf(message, queue.arn)));
      await deleteMessages(queue, messages, done).catch((error) => onError('delete messages', error));
    }
  }
  const polling = poll();
  return () => {
    stopping = true;
    return polling;
  };
}
