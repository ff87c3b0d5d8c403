import { ArnFormat, Lazy, Stack, Token, Validations } from 'aws-cdk-lib';
import { type CfnTable, type ITable, Table } from 'aws-cdk-lib/aws-dynamodb';
import { ArnPrincipal, type IRole, Policy, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { joinKey } from '../../store/dynamo/keys.js';
import { ATTENTION_INDEX, OPEN_INDEX } from '../../store/dynamo/schema.js';
import type { OutboxSource } from '../outbox/source.js';
import { allow, allowIf } from '../shared/grants.js';
import type { Queues } from '../shared/queues.js';
import { grantTable } from '../shared/tables.js';

const KEY_ACTIONS = ['kms:Decrypt', 'kms:GenerateDataKey'];
/** By action, the kinds of the inbox's items. So the monitor reaches no saga's state and no effect's result. */
const INBOX_ACCESS = {
  GetItem: ['marker', 'subscription', 'birth', 'table'],
  BatchGetItem: ['marker', 'held', 'cursor', 'running'],
  PutItem: ['marker', 'subscription', 'queue', 'table'],
  UpdateItem: ['marker'],
};
/** A role's inline policies share 10,240 characters, so only this many stacks attach one of their own. */
const MOST_POLICIES = 8;

/** The table's ARN in words that refer to no stack, if there are any. CloudFormation names it STACK-ID-SUFFIX. */
function arnWithoutReference({ table }: OutboxSource, from: Stack): string | undefined {
  const arnOf = (resourceName: string) => from.formatArn({ service: 'dynamodb', resource: 'table', resourceName });
  const resource = table instanceof Table ? (table.node.defaultChild as CfnTable) : undefined;
  const given = resource ? resource.stack.resolve(resource.tableName) : table.tableName;
  if (typeof given === 'string' && !Token.isUnresolved(given)) return given.startsWith('arn:') ? given : arnOf(given);
  if (given !== undefined || !resource) return undefined;
  let root = resource.stack;
  while (root.nestedStackParent) root = root.nestedStackParent;
  return arnOf(Lazy.string({ produce: () => `${root.stackName}-*${resource.stack.resolve(resource.logicalId)}-*` }));
}

/** What an inbox's monitor may do. No grant names a consumer in the monitor's policy, which that would fill. */
export class MonitorGrants {
  readonly #role: IRole;
  readonly #policies = new Map<Stack, { readonly policy: Policy; readonly outboxes: Set<OutboxSource> }>();

  constructor(
    private readonly monitor: LambdaFunction,
    table: ITable,
    private readonly inboxKey: IKey | undefined,
  ) {
    this.#role = monitor.role as IRole;
    grantTable(table, monitor, ['DescribeTable'], [ATTENTION_INDEX]);
    // A table that was given is taken for new only if it is empty.
    if (!(table instanceof Table)) {
      allowIf(monitor, ['dynamodb:Scan'], table.tableArn, { StringEquals: { 'dynamodb:Select': 'COUNT' } });
    }
    for (const [action, kinds] of Object.entries(INBOX_ACCESS)) {
      allowIf(monitor, [`dynamodb:${action}`], table.tableArn, {
        'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': kinds.map((kind) => joinKey(kind, '*')) },
      });
    }
    const anyMapping = Stack.of(monitor).formatArn({
      service: 'lambda',
      resource: 'event-source-mapping',
      resourceName: '*',
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
    allow(monitor, ['lambda:GetEventSourceMapping'], anyMapping);
    Validations.of(this.#role).acknowledge({
      id: 'AwsSolutions-IAM5',
      reason:
        "Consumers' mappings and keys cannot be listed here. It can only read a mapping's settings, and use a key " +
        'through SQS on a queue whose policy admits it.',
    });
  }

  /** By each queue's own policy. They are encrypted with `key`, if there is one. */
  useQueues({ queue, deliveryDeadLetterQueue }: Queues, key: IKey | undefined): void {
    const admit = (target: IQueue, ...actions: string[]) =>
      target.addToResourcePolicy(
        new PolicyStatement({
          principals: [new ArnPrincipal(this.#role.roleArn)],
          actions: [...actions, 'sqs:GetQueueAttributes'],
          resources: [target.queueArn],
        }),
      );
    admit(queue, 'sqs:SendMessage');
    admit(deliveryDeadLetterQueue, 'sqs:ReceiveMessage', 'sqs:DeleteMessage');
    // The CDK keeps one of identical statements.
    if (key) allowIf(this.monitor, KEY_ACTIONS, key === this.inboxKey ? key.keyArn : '*', this.#via('sqs'));
  }

  /**
   * The consumer's stack depends on the inbox's and the outbox's already, so a policy there makes no cycle. One in the
   * inbox's stack serves every consumer, but may refer to no other stack.
   */
  readOutbox(consumer: Construct, outbox: OutboxSource): void {
    const [home, own] = [Stack.of(this.monitor), Stack.of(consumer)];
    const { tableArn, encryptionKey } = outbox.table;
    const isFull = !this.#policies.has(own) && this.#policies.size >= MOST_POLICIES;
    const isAtHome = Stack.of(outbox) === home;
    const unreferenced = isFull && !isAtHome ? arnWithoutReference(outbox, home) : undefined;
    const { policy, outboxes } = this.#policyIn(isAtHome || unreferenced ? home : own);
    if (outboxes.has(outbox)) return;
    outboxes.add(outbox);
    const arn = unreferenced ?? tableArn;
    allow(policy, ['dynamodb:GetItem', 'dynamodb:BatchGetItem'], arn);
    allow(policy, ['dynamodb:Query'], `${arn}/index/${OPEN_INDEX.name}`);
    // An imported table does not say whether it has a key.
    const mayHaveKey = encryptionKey !== undefined || !(outbox.table instanceof Table);
    const keyArn = unreferenced ? undefined : encryptionKey?.keyArn;
    if (mayHaveKey) allowIf(policy, ['kms:Decrypt'], keyArn ?? '*', this.#via('dynamodb'));
    if (!unreferenced && (keyArn || !mayHaveKey)) return;
    Validations.of(policy).acknowledge({
      id: 'AwsSolutions-IAM5',
      reason:
        "An outbox's key or the end of its table's name cannot be known here. The key is usable only through DynamoDB.",
    });
  }

  #policyIn(stack: Stack) {
    let found = this.#policies.get(stack);
    if (found) return found;
    // The policies of one role need names that differ, and the CDK makes a name of the id.
    const id = `MonitorReads${this.monitor.node.addr.slice(-8)}${stack.node.addr.slice(-8)}`;
    found = { policy: new Policy(stack, id, { roles: [this.#role] }), outboxes: new Set() };
    this.#policies.set(stack, found);
    return found;
  }

  #via(service: string): Record<string, Record<string, unknown>> {
    return { StringEquals: { 'kms:ViaService': `${service}.${Stack.of(this.monitor).region}.amazonaws.com` } };
  }
}
