import type { Resource } from '../cloudformation/deployment.js';
import type { Queues } from '../fauxqs/queues.js';
import type { Remote } from '../fauxqs/thread.js';
import type { Context } from '../service.js';
import { type Json, tryParse } from '../wire.js';
import { type LambdaFunction, MAX_PAYLOAD_BYTES } from './function.js';
import { batchPayload, Mapping } from './mapping.js';

/** Enough for two workers to race, and no more than a small machine can run. */
const MAX_BATCHES = 2;
const REST_MS = 1000;

function toRecord(message: Json, arn: string): Json {
  const attributes = Object.entries<Json>(message.MessageAttributes ?? {}).map(([name, value]) => [
    name,
    {
      stringValue: value.StringValue,
      binaryValue: value.BinaryValue,
      stringListValues: [],
      binaryListValues: [],
      dataType: value.DataType,
    },
  ]);
  return {
    messageId: message.MessageId,
    receiptHandle: message.ReceiptHandle,
    body: message.Body,
    attributes: message.Attributes,
    messageAttributes: Object.fromEntries(attributes),
    md5OfBody: message.MD5OfBody,
    eventSource: 'aws:sqs',
    eventSourceARN: arn,
    awsRegion: arn.split(':')[3],
  };
}

export class QueueMapping extends Mapping {
  readonly #arn: string;
  /** The receipt handles of the batches that are running. */
  readonly #handles = new Set<string>();
  #running = 0;

  constructor(
    context: Context,
    resource: Resource,
    target: LambdaFunction,
    queue: Resource,
    private readonly queues: Remote<Queues>,
  ) {
    super(context, resource, target, 10);
    this.#arn = queue.arn;
    this.requirePermissions(['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'], queue.arn);
    const visibility = Number(queue.properties.VisibilityTimeout ?? 30);
    if (visibility < target.timeoutSeconds) {
      throw new Error(
        `the visibility timeout of ${queue.path}, ${visibility} s, is below the function's timeout, ${target.timeoutSeconds} s`,
      );
    }
    if (this.batchSize > 10 && !(resource.properties.MaximumBatchingWindowInSeconds >= 1)) {
      throw new Error('a batch size above 10 needs a batching window of at least 1 s');
    }
  }

  retryNow(): Promise<number> {
    return this.queues.reveal(this.#arn, [...this.#handles]);
  }

  protected async startBatches(): Promise<void> {
    const { activity } = this.context;
    const maxConcurrency = Number(
      this.resource.properties.ScalingConfig?.MaximumConcurrency ?? Number.POSITIVE_INFINITY,
    );
    const hasRoom = (): boolean =>
      this.target.hasRoom && this.#running < Math.min(maxConcurrency, MAX_BATCHES + this.target.held);
    while (this.active && hasRoom()) {
      const { messages, waiting } = await this.queues.poll({
        arn: this.#arn,
        max: this.batchSize,
        min: this.windowClosed ? 1 : this.batchSize,
        restSince: activity.horizon - (activity.settling ? 0 : REST_MS),
      });
      this.leftWaiting(messages.length === 0 && waiting > 0);
      if (messages.length === 0) {
        // What was waiting has gone to the DLQ, which may have a mapping of its own.
        if (waiting > 0 && this.windowClosed && !this.#arn.endsWith('.fifo')) activity.moved();
        return;
      }
      activity.background(this.#run(messages));
    }
  }

  async #run(messages: Json[]): Promise<void> {
    const batch: { id: string; handle: string; json: string }[] = [];
    const done: string[] = [];
    const unread: string[] = [];
    let bytes = batchPayload([]).length;
    for (const message of messages) {
      const record = toRecord(message, this.#arn);
      if (this.filtered && !this.accepts({ ...record, body: tryParse(record.body) ?? record.body })) {
        done.push(record.receiptHandle);
        continue;
      }
      const json = JSON.stringify(record);
      bytes += Buffer.byteLength(json) + 1;
      if (bytes > MAX_PAYLOAD_BYTES) unread.push(record.receiptHandle);
      else batch.push({ id: record.messageId, handle: record.receiptHandle, json });
    }
    this.count('PolledEventCount', messages.length - unread.length);
    if (done.length > 0) this.count('FilteredOutEventCount', done.length);

    this.#running++;
    for (const { handle } of batch) this.#handles.add(handle);
    try {
      if (batch.length > 0) {
        const outcome = await this.target.invoke(batchPayload(batch));
        const failed = this.failures(
          outcome,
          batch.map(({ id }) => id),
        );
        const succeeded = failed === 'all' ? [] : batch.filter(({ id }) => !failed.has(id));
        done.push(...succeeded.map(({ handle }) => handle));
        this.count('InvokedEventCount', batch.length);
        this.count('FailedInvokeEventCount', batch.length - succeeded.length);
        this.count('DeletedEventCount', succeeded.length);
      }
      await this.queues.finish(this.#arn, done, unread);
    } finally {
      this.#running--;
      for (const { handle } of batch) this.#handles.delete(handle);
    }
    void this.poll();
  }
}
