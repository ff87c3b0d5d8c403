import { randomUUID } from 'node:crypto';
import { asList, type Json, ServiceError, tryParse, unsupportedAction } from '../wire.js';
import { withMessageChecks } from './message-checks.js';

/** Imports a file of fauxqs, by its path under `dist`. */
export type Load = (file: string) => Promise<Json>;

export interface QueueGauges {
  readonly name: string;
  readonly visible: number;
  readonly notVisible: number;
  readonly oldestSeconds: number;
}

export interface Poll {
  readonly arn: string;
  readonly max: number;
  /** Take nothing unless this many messages are waiting. */
  readonly min: number;
  /** A message that keeps failing, with no DLQ to end it, rests if it was received at or after this time. */
  readonly restSince: number;
}

const FAUXQS_ACTIONS = [
  'ChangeMessageVisibility',
  'ChangeMessageVisibilityBatch',
  'CreateQueue',
  'DeleteMessage',
  'DeleteMessageBatch',
  'DeleteQueue',
  'GetQueueAttributes',
  'ListQueues',
  'ListQueueTags',
  'PurgeQueue',
  'ReceiveMessage',
  'SendMessage',
  'SendMessageBatch',
  'SetQueueAttributes',
  'TagQueue',
  'UntagQueue',
];
const RECEIVES_BEFORE_REST = 5;
const ILLEGAL_CHARACTER = /[^\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u;

const redrivePolicy = (queue: Json): Json => tryParse(queue.attributes.RedrivePolicy ?? '');

/** fauxqs's queues, and what they lack. It runs in the worker thread, where `Date` follows the runtime's clock. */
export class Queues {
  readonly #moveTasks: Json[] = [];
  /** The messages enqueued by the call in progress. */
  readonly #arrivals = new Map<string, Json>();

  private constructor(
    private readonly store: Json,
    private readonly actions: Record<string, (input: Json, store: Json, request: Json) => Json>,
    private readonly host: string,
    private readonly defaults: Record<string, string>,
  ) {}

  static async open(load: Load, endpoint: string, region: string): Promise<Queues> {
    const { SqsStore } = await load('sqs/sqsStore.js');
    const types = await load('sqs/sqsTypes.js');
    // fauxqs's own pattern also refuses characters beyond U+FFFF, which SQS accepts.
    types.INVALID_MESSAGE_BODY_CHAR.test = (body: string) => ILLEGAL_CHARACTER.test(body);
    const actions = await Promise.all(
      FAUXQS_ACTIONS.map(async (action) => {
        const name = action.charAt(0).toLowerCase() + action.slice(1);
        return [action, (await load(`sqs/actions/${name}.js`))[name]];
      }),
    );
    const store = Object.assign(new SqsStore(), { host: undefined, region });
    return new Queues(store, Object.fromEntries(actions), new URL(endpoint).host, types.DEFAULT_QUEUE_ATTRIBUTES);
  }

  /** Makes the templates' queues, and deletes those at the URLs in `deleted`. One that exists keeps its messages. */
  declare(
    queues: { name: string; url: string; arn: string; attributes: Record<string, string> }[],
    deleted: string[] = [],
  ): void {
    for (const url of deleted) this.store.deleteQueue(url);
    for (const { name, url, arn, attributes } of queues) {
      const existing = this.store.getQueue(url);
      if (existing) existing.attributes = { ...this.defaults, ...attributes };
      else this.#watch(this.store.createQueue(name, url, arn, attributes));
    }
  }

  async call(action: string, input: Json): Promise<Json> {
    const queue = this.store.getQueue(input.QueueUrl);
    queue?.processTimers();
    switch (action) {
      case 'GetQueueUrl':
        return { QueueUrl: this.#existing(this.store.getQueueByName(input.QueueName)).url };
      case 'ListDeadLetterSourceQueues':
        return { queueUrls: this.#sourcesOf(this.#existing(queue)).map(({ url }) => url) };
      case 'StartMessageMoveTask':
        return this.#move(input);
      case 'ListMessageMoveTasks': {
        const { arn } = this.#byArn(input.SourceArn);
        return { Results: this.#moveTasks.filter((task) => task.SourceArn === arn).slice(0, input.MaxResults ?? 1) };
      }
    }
    const run = this.actions[action];
    if (!run) throw unsupportedAction('SQS', action);
    this.#arrivals.clear();
    const request = { headers: { host: this.host } };
    const output = withMessageChecks(action, input, (checked) => run(checked, this.store, request));
    if (action === 'ReceiveMessage') return this.#addAttributes(queue, input, await output);
    if (action === 'CreateQueue') this.#watch(this.store.getQueue(output.QueueUrl));
    if (action === 'SendMessage') this.#keepTrace(input, output);
    if (action === 'SendMessageBatch') {
      for (const sent of output.Successful)
        this.#keepTrace(
          input.Entries.find(({ Id }: Json) => Id === sent.Id),
          sent,
        );
    }
    return output;
  }

  /** Receives a batch for a Lambda mapping. `waiting` counts the messages that were there to take. */
  async poll({ arn, max, min, restSince }: Poll): Promise<{ messages: Json[]; waiting: number }> {
    const queue = this.store.getQueueByArn(arn);
    if (!queue) return { messages: [], waiting: 0 };
    queue.processTimers();
    const endless = !redrivePolicy(queue);
    const resting = (message: Json): boolean =>
      endless && message.approximateReceiveCount >= RECEIVES_BEFORE_REST && message.receivedAt >= restSince;
    const ready: Json[] = queue.inspectMessages().ready;
    const waiting = ready.filter((message) => !resting(message)).length;
    if (waiting < min) return { messages: [], waiting };

    // fauxqs takes from the front, so the resting messages go behind the rest and out of reach.
    if (waiting < ready.length) queue.messages.sort((a: Json, b: Json) => Number(resting(a)) - Number(resting(b)));
    const messages: Json[] = [];
    const all = { QueueUrl: queue.url, WaitTimeSeconds: 0, AttributeNames: ['All'], MessageAttributeNames: ['All'] };
    for (let left = Math.min(max, waiting); left > 0; left -= 10) {
      const { Messages = [] } = await this.call('ReceiveMessage', { ...all, MaxNumberOfMessages: Math.min(left, 10) });
      messages.push(...Messages);
    }
    return { messages, waiting };
  }

  /** Deletes the messages that a mapping has finished with, and shows at once those that did not fit its batch. */
  finish(arn: string, done: string[], unread: string[]): void {
    const queue = this.store.getQueueByArn(arn);
    for (const handle of done) queue?.deleteMessage(handle);
    for (const handle of unread) {
      const message = queue?.inflightMessages.get(handle)?.message;
      if (message) message.approximateReceiveCount--;
      queue?.changeVisibility(handle, 0);
    }
  }

  /** Shows a queue's hidden messages, but for those with these handles, and takes back those in its DLQ. Counts both. */
  reveal(arn: string, running: string[]): number {
    const queue = this.store.getQueueByArn(arn);
    if (!queue) return 0;
    const hidden = [...queue.inflightMessages.keys()].filter((handle) => !running.includes(handle));
    for (const handle of hidden) {
      // Or one that has used up its receives would go to the DLQ without another try.
      queue.inflightMessages.get(handle).message.approximateReceiveCount--;
      queue.changeVisibility(handle, 0);
    }
    const SourceArn = redrivePolicy(queue)?.deadLetterTargetArn;
    if (!this.store.getQueueByArn(SourceArn)) return hidden.length;
    this.#move({ SourceArn });
    return hidden.length + this.#moveTasks.shift().ApproximateNumberOfMessagesMoved;
  }

  /** Drops the messages that have outlived their queue's retention. */
  expire(): void {
    for (const queue of this.store.listQueues()) {
      const oldest = Date.now() - queue.attributes.MessageRetentionPeriod * 1000;
      const kept = (message: Json): boolean => message.sentTimestamp > oldest;
      for (const [handle, { message }] of queue.inflightMessages) if (!kept(message)) queue.deleteMessage(handle);
      queue.messages = queue.messages.filter(kept);
      queue.delayedMessages = queue.delayedMessages.filter(kept);
      for (const [group, messages] of queue.fifoMessages) queue.fifoMessages.set(group, messages.filter(kept));
    }
  }

  gauges(): QueueGauges[] {
    return this.store.listQueues().map((queue: Json): QueueGauges => {
      queue.processTimers();
      const { ready, inflight } = queue.inspectMessages();
      // A standard queue leaves a message out of its age after three receives, so poison does not show there.
      const oldest = [...ready, ...inflight.map(({ message }: Json) => message)]
        .filter((message) => queue.isFifo() || message.approximateReceiveCount - message.receivesOnArrival < 3)
        .reduce((time, message) => Math.min(time, message.arrivedAt), Date.now());
      const oldestSeconds = Math.floor((Date.now() - oldest) / 1000);
      return { name: queue.name, visible: ready.length, notVisible: inflight.length, oldestSeconds };
    });
  }

  /** Notes where and when each message arrives. One that arrives a second time has been dead-lettered. */
  #watch(queue: Json): void {
    queue.enqueue = (message: Json): void => {
      Object.assign(message, {
        sourceArn: message.queueArn,
        queueArn: queue.arn,
        arrivedAt: Date.now(),
        receivesOnArrival: message.approximateReceiveCount,
      });
      this.#arrivals.set(message.messageId, message);
      Object.getPrototypeOf(queue).enqueue.call(queue, message);
    };
  }

  #keepTrace(entry: Json, sent: Json): void {
    const message = this.#arrivals.get(sent.MessageId);
    if (message) message.traceHeader = entry.MessageSystemAttributes?.AWSTraceHeader?.StringValue;
  }

  #addAttributes(queue: Json, input: Json, output: Json): Json {
    const wanted = [...asList(input.AttributeNames), ...asList(input.MessageSystemAttributeNames)];
    for (const received of output.Messages ?? []) {
      const message = queue.inflightMessages.get(received.ReceiptHandle)?.message ?? {};
      message.receivedAt = Date.now();
      const extra = { AWSTraceHeader: message.traceHeader, DeadLetterQueueSourceArn: message.sourceArn };
      for (const [name, value] of Object.entries(extra)) {
        if (value && (wanted.includes('All') || wanted.includes(name))) {
          received.Attributes = { ...received.Attributes, [name]: value };
        }
      }
      // fauxqs returns message attributes even when none were asked for.
      if (!input.MessageAttributeNames?.length) {
        Object.assign(received, { MessageAttributes: undefined, MD5OfMessageAttributes: undefined });
      }
    }
    return output;
  }

  #sourcesOf(deadLetterQueue: Json): Json[] {
    return this.store
      .listQueues()
      .filter((queue: Json) => redrivePolicy(queue)?.deadLetterTargetArn === deadLetterQueue.arn);
  }

  /** Moves every visible message at once, so the task has ended when the call returns. */
  #move({ SourceArn, DestinationArn, MaxNumberOfMessagesPerSecond }: Json): Json {
    const queue = this.#byArn(SourceArn);
    const destination = DestinationArn && this.#byArn(DestinationArn);
    if (this.#sourcesOf(queue).length === 0) {
      throw new ServiceError('InvalidParameterValue', 'Source queue must be configured as a Dead Letter Queue.');
    }
    queue.processTimers();
    const { ready } = queue.inspectMessages();
    const moved = new Set<Json>();
    for (const message of ready) {
      const target = destination || this.store.getQueueByArn(message.sourceArn);
      if (!target) continue;
      const { body, messageAttributes, messageGroupId, messageId, traceHeader } = message;
      const fresh = this.store.constructor.createMessage(
        body,
        messageAttributes,
        0,
        messageGroupId,
        messageGroupId && messageId,
      );
      target.enqueue(Object.assign(fresh, { traceHeader }));
      moved.add(message);
    }
    const left = (message: Json): boolean => !moved.has(message);
    queue.messages = queue.messages.filter(left);
    for (const [group, messages] of queue.fifoMessages) queue.fifoMessages.set(group, messages.filter(left));

    const failed = moved.size < ready.length;
    this.#moveTasks.unshift({
      Status: failed ? 'FAILED' : 'COMPLETED',
      FailureReason: failed ? 'CouldNotDetermineMessageSource' : undefined,
      SourceArn,
      DestinationArn,
      MaxNumberOfMessagesPerSecond,
      ApproximateNumberOfMessagesMoved: moved.size,
      ApproximateNumberOfMessagesToMove: ready.length,
      StartedTimestamp: Date.now(),
    });
    return { TaskHandle: randomUUID() };
  }

  #existing(queue: Json): Json {
    if (queue) return queue;
    throw new ServiceError('QueueDoesNotExist', 'The specified queue does not exist.');
  }

  #byArn(arn: string): Json {
    const queue = this.store.getQueueByArn(arn);
    if (queue) return queue;
    throw new ServiceError('ResourceNotFoundException', `The queue ${arn} does not exist.`, 404);
  }
}
