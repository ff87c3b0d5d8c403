// Everything that a run makes starts with its stack's name, so that is all that removal needs to know.
import { CloudFormation, paginateListStackResources } from '@aws-sdk/client-cloudformation';
import { CloudWatchLogs, paginateDescribeLogGroups } from '@aws-sdk/client-cloudwatch-logs';
import { DynamoDB, paginateListTables } from '@aws-sdk/client-dynamodb';
import { paginateListBuckets, paginateListObjectsV2, S3 } from '@aws-sdk/client-s3';
import { SQS } from '@aws-sdk/client-sqs';
import { type Clock, SECOND } from '../../lib/base/time.js';
import { prefixOf } from '../conformance/support/names.js';
import { messageOf } from './checks.js';

export interface Leftover {
  readonly what: string;
  readonly why: string;
}

const POLL_MS = 10 * SECOND;
const STACK_POLLS = 180;
/** Deletions that failed and requests that did, together. */
const STACK_FAILURES = 5;
/** SQS lists a deleted queue for up to a minute. */
const SWEEPS = 12;

async function collect<Page, Item>(pages: AsyncIterable<Page>, itemsOf: (page: Page) => Item[] | undefined) {
  const items: Item[] = [];
  for await (const page of pages) items.push(...(itemsOf(page) ?? []));
  return items;
}

/** What can outlive a stack: retained by a mistake, or made by a case or for the deploy. */
function kindsOf(prefix: string, clientConfig: object) {
  const [ddb, s3, sqs, logs] = [DynamoDB, S3, SQS, CloudWatchLogs].map((Client) => new Client(clientConfig));
  const ours = (names: string[]) => names.filter((name) => name.startsWith(prefix));
  const logGroups = (logGroupNamePrefix: string) =>
    collect(paginateDescribeLogGroups({ client: logs }, { logGroupNamePrefix }), (page) => page.logGroups);

  async function empty(Bucket: string): Promise<void> {
    for await (const { Contents = [] } of paginateListObjectsV2({ client: s3 }, { Bucket })) {
      for (const { Key } of Contents) await s3.deleteObject({ Bucket, Key });
    }
  }

  return {
    table: {
      list: async () => ours(await collect(paginateListTables({ client: ddb }, {}), (page) => page.TableNames)),
      async remove(TableName) {
        const { Table } = await ddb.describeTable({ TableName });
        if (Table.DeletionProtectionEnabled) await ddb.updateTable({ TableName, DeletionProtectionEnabled: false });
        await ddb.deleteTable({ TableName });
      },
    },
    bucket: {
      async list() {
        const buckets = await collect(paginateListBuckets({ client: s3 }, { Prefix: prefix }), (page) => page.Buckets);
        return ours(buckets.map(({ Name }) => Name));
      },
      empty,
      remove: (Bucket) => empty(Bucket).then(() => s3.deleteBucket({ Bucket })),
    },
    queue: {
      async list() {
        const { QueueUrls = [] } = await sqs.listQueues({ QueueNamePrefix: prefix });
        return ours(QueueUrls.map((url) => url.split('/').at(-1)));
      },
      remove: async (QueueName) => sqs.deleteQueue({ QueueUrl: (await sqs.getQueueUrl({ QueueName })).QueueUrl }),
    },
    'log group': {
      list: async () =>
        [...(await logGroups(prefix)), ...(await logGroups(`/aws/lambda/${prefix}`))].map((each) => each.logGroupName),
      remove: (logGroupName) => logs.deleteLogGroup({ logGroupName }),
    },
  };
}

async function removeStack(StackName: string, clientConfig: object, buckets, clock: Clock): Promise<Leftover[]> {
  const client = new CloudFormation(clientConfig);
  let why = 'CloudFormation has not finished';
  for (let polls = 0, failures = 0; polls < STACK_POLLS && failures < STACK_FAILURES; polls++) {
    try {
      const [{ StackStatus, StackStatusReason }] = (await client.describeStacks({ StackName })).Stacks;
      if (StackStatus === 'DELETE_COMPLETE') return [];
      if (StackStatus === 'DELETE_FAILED') failures++;
      why = [StackStatus, StackStatusReason].filter(Boolean).join(': ');
      if (StackStatus !== 'DELETE_IN_PROGRESS') {
        // Each time, since the archiver can write until it is deleted. The sweep reports a bucket that this leaves.
        await buckets
          .list()
          .then((names) => Promise.allSettled(names.map(buckets.empty)))
          .catch(() => {});
        await client.deleteStack({ StackName });
      }
    } catch (error) {
      if (error.name === 'ValidationError' && error.message.includes('does not exist')) return [];
      why = messageOf(error);
      failures++;
    }
    await clock.sleep(POLL_MS);
  }
  const pages = paginateListStackResources({ client }, { StackName });
  const resources = await collect(pages, (page) => page.StackResourceSummaries).catch(() => []);
  const stuck = resources
    .filter(({ ResourceStatus }) => ResourceStatus === 'DELETE_FAILED')
    .map((each) => ({ what: `${each.LogicalResourceId} (${each.ResourceType})`, why: each.ResourceStatusReason }));
  return [{ what: `stack ${StackName}, with what it still holds`, why }, ...stuck];
}

/** Only an empty listing counts as removed. */
async function sweep(kind: string, { list, remove }, clock: Clock): Promise<Leftover[]> {
  const errors = new Map<string, string>();
  for (let sweeps = 1; ; sweeps++) {
    try {
      const names: string[] = await list();
      if (names.length === 0 || sweeps === SWEEPS) {
        return names.map((name) => ({ what: `${kind} ${name}`, why: errors.get(name) ?? 'It is still listed' }));
      }
      for (const name of names) await remove(name).catch((error) => errors.set(name, messageOf(error)));
    } catch (error) {
      if (sweeps === SWEEPS) return [{ what: `any ${kind}, since they could not be listed`, why: messageOf(error) }];
    }
    await clock.sleep(POLL_MS);
  }
}

/** Never throws: it returns what is left, or may be. */
export async function removeAll(stackName: string, clientConfig: object, clock: Clock): Promise<Leftover[]> {
  const kinds = kindsOf(prefixOf(stackName), clientConfig);
  const ofStack = await removeStack(stackName, clientConfig, kinds.bucket, clock);
  const swept = await Promise.all(Object.entries(kinds).map(([kind, api]) => sweep(kind, api, clock)));
  return [...ofStack, ...swept.flat()];
}
