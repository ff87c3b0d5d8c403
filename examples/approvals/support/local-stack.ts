import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { GetQueueAttributesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { DynamoDBDocumentClient, paginateScan } from '@aws-sdk/lib-dynamodb';
import { App, type Stack } from 'aws-cdk-lib';
import { type LocalAws, startLocal } from 'dynamodb-outbox/testing';

const MINUTE = 60_000;
const MAX_MINUTES = 30;

/** An example stack on the embedded runtime, and ways to read back what it did. */
export class LocalStack {
  readonly db: DynamoDBDocumentClient;
  private readonly sqs: SQSClient;

  private constructor(
    readonly aws: LocalAws,
    private readonly name: string,
    private readonly consumers: readonly string[],
  ) {
    this.db = DynamoDBDocumentClient.from(new DynamoDBClient(aws.clientConfig));
    this.sqs = new SQSClient(aws.clientConfig);
  }

  /** Synthesizes a stack, runs `use` on it, and stops it. */
  static async run<Result>(
    create: (app: App) => Stack,
    consumers: readonly string[],
    use: (stack: LocalStack) => Promise<Result>,
  ): Promise<Result> {
    const outdir = mkdtempSync(join(tmpdir(), 'outbox-demo-'));
    let aws: LocalAws | undefined;
    try {
      const app = new App({ outdir });
      const { stackName } = create(app);
      aws = await startLocal({ app });
      return await use(new LocalStack(aws, stackName, consumers));
    } finally {
      await aws?.stop();
      rmSync(outdir, { recursive: true, force: true });
    }
  }

  /** Calls a function as its URL would, and returns the body of its answer. */
  async post<Body>(functionId: string, body: object): Promise<Body> {
    const request = { requestContext: { http: { method: 'POST' } }, body: JSON.stringify(body) };
    const response = await this.aws.invoke<{ statusCode: number; body: string }>(`${this.name}/${functionId}`, request);
    if (response.statusCode >= 300) throw new Error(`${functionId} answered ${response.statusCode}: ${response.body}`);
    return JSON.parse(response.body);
  }

  async items<Item>(tableId: string, keyPrefix: string): Promise<Item[]> {
    const items: Item[] = [];
    const TableName = this.aws.resource(`${this.name}/${tableId}`).name;
    for await (const page of paginateScan({ client: this.db }, { TableName })) {
      items.push(...((page.Items ?? []).filter((item) => item.pk.startsWith(keyPrefix)) as Item[]));
    }
    return items;
  }

  async unpublished(): Promise<number> {
    const events = await this.items<{ status: string }>('Outbox/Table', 'event#');
    return events.filter(({ status }) => status === 'pending' || status === 'parked').length;
  }

  deadLetters(): Promise<number> {
    return this.messages('DeadLetterQueue', 'DeliveryDeadLetterQueue');
  }

  duplicatesDropped(): number {
    return this.aws
      .metrics({ namespace: 'DynamoDBOutbox', name: 'Duplicates' })
      .reduce((sum, { value }) => sum + value, 0);
  }

  /** Moves the clock past visibility timeouts and leases until nothing waits. */
  async finish(): Promise<void> {
    await this.aws.settle();
    for (let minute = 0; minute < MAX_MINUTES; minute++) {
      if ((await this.messages('Queue')) === 0 && (await this.unpublished()) === 0) return;
      await this.aws.advanceTime(MINUTE);
    }
  }

  private async messages(...queueIds: string[]): Promise<number> {
    let count = 0;
    for (const path of this.consumers.flatMap((consumer) => queueIds.map((id) => `${this.name}/${consumer}/${id}`))) {
      const command = new GetQueueAttributesCommand({ QueueUrl: this.aws.resource(path).url, AttributeNames: ['All'] });
      const { Attributes = {} } = await this.sqs.send(command);
      count +=
        Number(Attributes.ApproximateNumberOfMessages) + Number(Attributes.ApproximateNumberOfMessagesNotVisible);
    }
    return count;
  }
}
