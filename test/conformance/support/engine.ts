// The clients through which the cases reach their stack, wherever it is deployed.
import { randomUUID } from 'node:crypto';
import { DynamoDB, paginateScan } from '@aws-sdk/client-dynamodb';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { Lambda } from '@aws-sdk/client-lambda';
import { S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SNS } from '@aws-sdk/client-sns';
import { SQS } from '@aws-sdk/client-sqs';
import { SSM } from '@aws-sdk/client-ssm';
import { MINUTE, SECOND } from '../../../lib/base/time.js';
import { put } from '../../support/requests.js';
import { prefixOf, withPrefix } from './names.js';

export interface Place {
  readonly stackName: string;
  readonly account: string;
  readonly clientConfig: { readonly region: string };
  /** Gives the services this long to catch up. An emulator need not take it. */
  wait(milliseconds: number): Promise<void>;
  /** For a receive that names no wait. With none, SQS asks only some of its servers. */
  readonly pollSeconds?: number;
}

/** AWS is eventually consistent in these, and the cases ask what it settles on. */
const WAIT_BEFORE = { QueryCommand: 3 * SECOND, GetQueueAttributesCommand: MINUTE };
const WAIT_AFTER = { CreateQueueCommand: SECOND, DeleteQueueCommand: MINUTE, DisableRuleCommand: MINUTE };
const DELIVERY_MS = 10 * SECOND;
/** A new mapping can take minutes to start. */
const STREAM_TRIES = 30;

export function createEngine({ stackName, account, clientConfig, wait, pollSeconds }: Place) {
  const prefix = prefixOf(stackName);
  const defaults = {
    GetItemCommand: { ConsistentRead: true },
    ReceiveMessageCommand: { WaitTimeSeconds: pollSeconds },
  };

  function connect(Client) {
    const client = new Client(clientConfig);
    const adapt =
      (next, { commandName }) =>
      async (args) => {
        if (commandName in WAIT_BEFORE) await wait(WAIT_BEFORE[commandName]);
        const result = await next({ ...args, input: withPrefix({ ...defaults[commandName], ...args.input }, prefix) });
        if (commandName in WAIT_AFTER) await wait(WAIT_AFTER[commandName]);
        return result;
      };
    client.middlewareStack.add(adapt, { step: 'initialize', priority: 'high' });
    return client;
  }

  const ddb: DynamoDB = connect(DynamoDB);
  const settle = () => wait(DELIVERY_MS);

  async function scan(TableName: string) {
    const items = [];
    for await (const { Items } of paginateScan({ client: ddb }, { TableName, ConsistentRead: true }))
      items.push(...Items);
    return items;
  }

  return {
    prefix,
    region: clientConfig.region,
    arn: (service: string, name: string) => `arn:aws:${service}:${clientConfig.region}:${account}:${prefix}${name}`,
    ddb,
    bus: connect(EventBridge) as EventBridge,
    sqs: connect(SQS) as SQS,
    s3: connect(S3) as S3,
    sns: connect(SNS) as SNS,
    ssm: connect(SSM) as SSM,
    secrets: connect(SecretsManager) as SecretsManager,
    lambda: connect(Lambda) as Lambda,
    /** Waits for what is on its way to a queue. */
    settle,
    scan,

    /** Every record of the table's stream so far, which it knows by a last write of its own. */
    async stream(): Promise<{ eventName: string; dynamodb: Record<string, object> }[]> {
      const last = randomUUID();
      await ddb.putItem(put(last));
      for (let tries = 0; tries < STREAM_TRIES; tries++) {
        await settle();
        const items = (await scan('Records')).sort((a, b) => Number(BigInt(a.pk.S) - BigInt(b.pk.S)));
        const records = items.map(({ record }) => JSON.parse(record.S));
        if (records.some(({ dynamodb }) => dynamodb.Keys.pk.S === last)) return records;
      }
      throw new Error("A write did not reach the function on the table's stream.");
    },
  };
}

export type Engine = ReturnType<typeof createEngine>;
