import { randomUUID } from 'node:crypto';
import type { Resource } from '../cloudformation/deployment.js';
import type { StreamEntry, TableStream } from '../dynamodb/stream.js';
import { Unsupported } from '../inert.js';
import type { Context } from '../service.js';
import { type LambdaFunction, MAX_PAYLOAD_BYTES } from './function.js';
import { batchPayload, Mapping } from './mapping.js';

const TRIES_BEFORE_BACKOFF = 5;
const MAX_BACKOFF_MS = 60_000;
const DESTINATION_ACTIONS: Record<string, string> = { sqs: 'sqs:SendMessage', s3: 's3:PutObject', sns: 'sns:Publish' };

type Pending = StreamEntry & { readonly json: string };

interface Batch {
  records: Pending[];
  failures: number;
}

/** Stores the report of a discarded batch at an on-failure destination. */
export type SendReport = (
  from: Resource,
  destinationArn: string,
  key: string,
  report: object,
  payload: string,
) => Promise<void>;

const sequenceNumber = (entry: Pending | undefined): string => entry?.record.dynamodb.SequenceNumber;

/** -1 means no limit. */
const limit = (value: unknown): number => (Number(value) >= 0 ? Number(value) : Number.POSITIVE_INFINITY);

export class StreamMapping extends Mapping {
  #position: number;
  /** Records read and waiting for the batch to fill. */
  #gathered: Pending[] = [];
  #gatheredBytes = 0;
  /** Batches that must succeed or be discarded, in order, before any more is read. */
  #batches: Batch[] = [];
  #retryAt = 0;
  #running = false;

  constructor(
    context: Context,
    resource: Resource,
    target: LambdaFunction,
    private readonly stream: TableStream,
    private readonly sendReport: SendReport,
  ) {
    super(context, resource, target, 100);
    const { StartingPosition, TumblingWindowInSeconds } = resource.properties;
    if (!['TRIM_HORIZON', 'LATEST'].includes(StartingPosition)) {
      throw new Error('a stream mapping must start at TRIM_HORIZON or LATEST');
    }
    if (TumblingWindowInSeconds) throw new Unsupported('tumbling windows are not supported');
    this.#position = StartingPosition === 'LATEST' ? stream.end : 0;
    this.requirePermissions(
      ['dynamodb:DescribeStream', 'dynamodb:GetRecords', 'dynamodb:GetShardIterator'],
      stream.arn,
    );
    if (this.#destination) {
      const service = this.#destination.split(':')[2] as string;
      const action = DESTINATION_ACTIONS[service];
      if (!action) throw new Unsupported(`the failure destination ${this.#destination} is not supported`);
      this.requirePermissions([action], this.#destination + (service === 's3' ? '/aws/lambda/*' : ''));
    }
  }

  get #destination(): string | undefined {
    return this.resource.properties.DestinationConfig?.OnFailure?.Destination;
  }

  /** The position of the first record that it is not done with. */
  get needed(): number {
    return (this.#batches[0]?.records[0] ?? this.#gathered[0])?.position ?? this.#position;
  }

  override continuesAs(fresh: Mapping): boolean {
    return super.continuesAs(fresh) && fresh instanceof StreamMapping && fresh.stream === this.stream;
  }

  override open(): this {
    this.stream.readers.add(this);
    return this;
  }

  override close(): void {
    super.close();
    this.stream.readers.delete(this);
  }

  retryNow(): number {
    const waiting = this.#retryAt > this.context.clock.now();
    this.#retryAt = 0;
    return waiting ? (this.#batches[0]?.records.length ?? 0) : 0;
  }

  /** Forgets all progress, as a mapping that is created anew has none. */
  rewind(): void {
    this.#position = 0;
    this.#gathered = [];
    this.#gatheredBytes = 0;
    this.#batches = [];
    this.#retryAt = 0;
  }

  protected startBatches(): void {
    if (this.#running || !this.target.hasRoom || this.context.activity.horizon < this.#retryAt) return;
    if (this.#batches.length === 0) this.#gather();
    const batches = this.#batches;
    if (batches.length === 0) return;
    this.#running = true;
    this.context.activity.background(
      this.#run(batches).finally(() => {
        this.#running = false;
        void this.poll();
      }),
    );
  }

  #gather(): void {
    let polled = 0;
    let filteredOut = 0;
    let full = this.#gathered.length >= this.batchSize;
    for (let entry = this.stream.from(this.#position); entry && !full; entry = this.stream.from(this.#position)) {
      if (this.accepts(entry.record)) {
        const json = JSON.stringify(entry.record);
        const bytes = this.#gatheredBytes + Buffer.byteLength(json) + 1;
        full = this.#gathered.length > 0 && bytes + batchPayload([]).length > MAX_PAYLOAD_BYTES;
        if (full) break;
        this.#gatheredBytes = bytes;
        full = this.#gathered.push({ ...entry, json }) >= this.batchSize;
      } else {
        filteredOut++;
      }
      this.#position = entry.position + 1;
      polled++;
    }
    if (polled > 0) this.count('PolledEventCount', polled);
    if (filteredOut > 0) this.count('FilteredOutEventCount', filteredOut);
    if (this.#gathered.length > 0 && (full || this.windowClosed)) {
      this.#batches.push({ records: this.#gathered, failures: 0 });
      this.#gathered = [];
      this.#gatheredBytes = 0;
    }
    this.leftWaiting(this.#gathered.length > 0);
  }

  /** Tries the first batch once. After a rewind, `batches` is no longer the mapping's, so the result is dropped. */
  async #run(batches: Batch[]): Promise<void> {
    const { MaximumRetryAttempts, MaximumRecordAgeInSeconds, BisectBatchOnFunctionError } = this.resource.properties;
    const { clock } = this.context;
    const batch = batches[0] as Batch;

    const held = batch.records.filter(({ position }) => this.stream.from(position)?.position === position);
    const oldest = clock.now() - limit(MaximumRecordAgeInSeconds) * 1000;
    const records = held.filter(({ time }) => time >= oldest);
    await this.#discard(held.slice(0, held.length - records.length), batch.failures, 'RecordAgeExceeded');
    const last = records.at(-1);
    if (!last) return void batches.shift();

    this.target.metric('IteratorAge', clock.now() - last.time, 'Milliseconds');
    const failed = this.failures(await this.target.invoke(batchPayload(records)), records.map(sequenceNumber));
    const checkpoint = failed === 'all' ? 0 : records.findIndex((record) => failed.has(sequenceNumber(record)));
    batch.records = checkpoint < 0 ? [] : records.slice(checkpoint);
    this.count('InvokedEventCount', records.length);
    this.count('FailedInvokeEventCount', batch.records.length);
    if (checkpoint < 0) return void batches.shift();

    if (String(BisectBatchOnFunctionError) === 'true' && records.length > 1) {
      const half = checkpoint > 0 ? 0 : Math.ceil(records.length / 2);
      const parts = [batch.records.slice(0, half), batch.records.slice(half)].filter((part) => part.length > 0);
      batches.splice(0, 1, ...parts.map((part) => ({ records: part, failures: batch.failures })));
      return;
    }
    batch.failures = checkpoint > 0 ? 1 : batch.failures + 1;
    if (batch.failures > limit(MaximumRetryAttempts)) {
      batches.shift();
      await this.#discard(batch.records, batch.failures, 'RetryAttemptsExhausted');
    } else if (batch.failures >= TRIES_BEFORE_BACKOFF && batches === this.#batches) {
      this.#retryAt = clock.now() + Math.min(MAX_BACKOFF_MS, 1000 * 2 ** (batch.failures - TRIES_BEFORE_BACKOFF));
    }
  }

  async #discard(records: Pending[], approximateInvokeCount: number, condition: string): Promise<void> {
    if (records.length === 0) return;
    if (!this.#destination) return this.count('DroppedEventCount', records.length);
    const iso = (time = 0): string => new Date(time).toISOString();
    const requestId = randomUUID();
    const report = {
      version: '1.0',
      timestamp: iso(this.context.clock.now()),
      requestContext: { requestId, functionArn: this.target.resource.arn, condition, approximateInvokeCount },
      DDBStreamBatchInfo: {
        shardId: 'shardId-00000000000000000000-00000000',
        startSequenceNumber: sequenceNumber(records[0]),
        endSequenceNumber: sequenceNumber(records.at(-1)),
        approximateArrivalOfFirstRecord: iso(records[0]?.time),
        approximateArrivalOfLastRecord: iso(records.at(-1)?.time),
        batchSize: records.length,
        streamArn: this.stream.arn,
      },
    };
    await this.sendReport(
      this.resource,
      this.#destination,
      `aws/lambda/${this.resource.name}/${requestId}`,
      report,
      batchPayload(records),
    );
    this.count('OnFailureDestinationDeliveredEventCount', records.length);
  }
}
