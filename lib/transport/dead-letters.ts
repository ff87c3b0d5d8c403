import { DeleteMessageCommand, GetQueueAttributesCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { request } from '../base/requests.js';
import type { Queue } from './queue.js';
import type { BatchMessage } from './send-batch.js';

/** A message attribute: the ids of the last few runs that sent this message to the queue. */
const RUNS_ATTRIBUTE = 'outbox-redrives';
const RUNS_KEPT = 8;

export interface QueueState {
  readonly visible: number;
  readonly inFlight: number;
  readonly delayed: number;
  readonly createdAt: number;
  readonly deadLetterTargetArn?: string;
}

export async function readQueue(queue: Queue): Promise<QueueState> {
  const command = new GetQueueAttributesCommand({ QueueUrl: queue.url, AttributeNames: ['All'] });
  const { Attributes = {} } = await request(queue, command);
  return {
    visible: Number(Attributes.ApproximateNumberOfMessages ?? 0),
    inFlight: Number(Attributes.ApproximateNumberOfMessagesNotVisible ?? 0),
    delayed: Number(Attributes.ApproximateNumberOfMessagesDelayed ?? 0),
    createdAt: Number(Attributes.CreatedTimestamp ?? 0) * 1000,
    deadLetterTargetArn: JSON.parse(Attributes.RedrivePolicy || '{}').deadLetterTargetArn,
  };
}

export interface Letter {
  readonly messageId: string;
  readonly receiptHandle: string;
  readonly body: string;
  readonly sentAt: number;
  /** Why EventBridge could not deliver it. */
  readonly errorCode?: string;
  readonly runs: readonly string[];
}

export async function receiveLetters(queue: Queue, hideSeconds: number, waitSeconds: number): Promise<Letter[]> {
  const command = new ReceiveMessageCommand({
    QueueUrl: queue.url,
    MaxNumberOfMessages: 10,
    VisibilityTimeout: hideSeconds,
    WaitTimeSeconds: waitSeconds,
    MessageSystemAttributeNames: ['SentTimestamp'],
    MessageAttributeNames: ['All'],
  });
  const { Messages = [] } = await request(queue, command);
  return Messages.map(({ MessageId = '', ReceiptHandle = '', Body = '', Attributes, MessageAttributes }) => ({
    messageId: MessageId,
    receiptHandle: ReceiptHandle,
    body: Body,
    sentAt: Number(Attributes?.SentTimestamp ?? 0),
    errorCode: MessageAttributes?.ERROR_CODE?.StringValue,
    runs: MessageAttributes?.[RUNS_ATTRIBUTE]?.StringValue?.split(' ') ?? [],
  }));
}

/** A message that names the runs that have handled it, so that none of them takes it up again if it fails again. */
export function withRuns(MessageBody: string, runs: readonly string[]): BatchMessage {
  const MessageAttributes = { [RUNS_ATTRIBUTE]: { DataType: 'String', StringValue: runs.slice(-RUNS_KEPT).join(' ') } };
  return { MessageBody, MessageAttributes };
}

export async function deleteLetter(queue: Queue, { receiptHandle }: Letter): Promise<void> {
  await request(queue, new DeleteMessageCommand({ QueueUrl: queue.url, ReceiptHandle: receiptHandle }));
}
