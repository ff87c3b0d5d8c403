import { RemovalPolicy, Stack, Token, Validations } from 'aws-cdk-lib';
import {
  AttributeType,
  BillingMode,
  type CfnTable,
  type ITable,
  ProjectionType,
  type StreamViewType,
  Table,
  TableEncryption,
} from 'aws-cdk-lib/aws-dynamodb';
import type { Grant, IGrantable, IRole } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { OutboxError } from '../../base/errors.js';
import type { TableSettings } from '../../deployment/settings.js';
import { type IndexSchema, PARTITION_KEY, TTL_ATTRIBUTE } from '../../store/dynamo/schema.js';
import { IDENTITY_KEY } from '../../store/identity.js';
import { type CommonProps, storePolicyOf } from './common-props.js';
import { allow, allowIf } from './grants.js';
import { having } from './prop-kinds.js';
import { guardAgainstRename, type StoreKind } from './rename-guard.js';

export const TABLE = having('tableArn', 'a DynamoDB table');

export function originOf({ table }: { readonly table?: ITable }): NonNullable<TableSettings['tableOrigin']> {
  return table ? 'given' : 'own';
}

/** What synthesis can tell is wrong with a table. `outbox doctor` finds the rest. */
function unmetNeed(scope: Construct, table: ITable, needsStream: boolean): string | undefined {
  const { account, region } = Stack.of(scope);
  const differ = (a: string, b: string): boolean => !Token.isUnresolved(a) && !Token.isUnresolved(b) && a !== b;
  if (differ(table.env.account, account) || differ(table.env.region, region))
    return "a table in the stack's own account and region";
  // An imported table does not say.
  const keys = Stack.of(table).resolve((table.node.defaultChild as CfnTable | undefined)?.keySchema);
  if (keys && (keys.length > 1 || keys[0].attributeName !== PARTITION_KEY)) {
    return `a table whose only key is the string ${PARTITION_KEY}`;
  }
  return needsStream && !table.tableStreamArn
    ? "the table's stream. Turn on one of new images, and give Table.fromTableAttributes its tableStreamArn"
    : undefined;
}

/** It is imported again, so that grants include the construct's key, and name the construct's stack. */
function adopt(scope: Construct, table: ITable, { encryptionKey }: CommonProps, needsStream: boolean): ITable {
  const need = unmetNeed(scope, table, needsStream);
  if (need) throw new OutboxError('INVALID_CONFIG', `${scope.node.path} needs ${need}.`);
  const { tableName, tableStreamArn } = table;
  const attributes = { tableName, tableStreamArn, encryptionKey: table.encryptionKey ?? encryptionKey };
  return Table.fromTableAttributes(scope, 'Table', attributes);
}

/** Every index is made with the table, since CloudFormation adds only one in each later deploy. */
export function createTable(
  scope: Construct,
  kind: StoreKind,
  props: CommonProps & { readonly table?: ITable },
  indexes: readonly IndexSchema[],
  stream?: StreamViewType,
): ITable {
  if (props.table) return adopt(scope, props.table, props, stream !== undefined);
  const removalPolicy = storePolicyOf(props);
  const table = new Table(scope, 'Table', {
    partitionKey: { name: PARTITION_KEY, type: AttributeType.STRING },
    billingMode: BillingMode.PAY_PER_REQUEST,
    timeToLiveAttribute: TTL_ATTRIBUTE,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    encryption: props.encryptionKey && TableEncryption.CUSTOMER_MANAGED,
    encryptionKey: props.encryptionKey,
    removalPolicy,
    deletionProtection: removalPolicy === RemovalPolicy.RETAIN,
    stream,
  });
  for (const { name, partitionKey, sortKey, projects } of indexes) {
    table.addGlobalSecondaryIndex({
      indexName: name,
      partitionKey: { name: partitionKey, type: AttributeType.STRING },
      sortKey: { name: sortKey, type: AttributeType.NUMBER },
      projectionType: projects ? ProjectionType.INCLUDE : ProjectionType.KEYS_ONLY,
      nonKeyAttributes: projects && [...projects],
    });
  }
  if (removalPolicy === RemovalPolicy.RETAIN) guardAgainstRename(scope, kind, table.node.defaultChild as CfnTable);
  return table;
}

/** Grants `actions` on the table itself, and queries of `indexes`. */
export function grantTable(
  table: ITable,
  grantee: IGrantable,
  actions: string[],
  indexes: readonly IndexSchema[] = [],
): Grant {
  table.encryptionKey?.grantDecrypt(grantee);
  const grants = indexes.map(({ name }) => allow(grantee, ['dynamodb:Query'], `${table.tableArn}/index/${name}`));
  if (actions.length > 0)
    grants.push(
      allow(
        grantee,
        actions.map((action) => `dynamodb:${action}`),
        table.tableArn,
      ),
    );
  return grants.reduce((all, grant) => all.combine(grant));
}

/** Lets `grantee` tell whether the table is the one that wrote its records. */
export function grantRecognise(table: ITable, grantee: IGrantable): void {
  allow(grantee, ['dynamodb:DescribeTable'], table.tableArn);
  allowIf(grantee, ['dynamodb:GetItem'], table.tableArn, {
    'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': [IDENTITY_KEY] },
  });
}

/** `outbox recover` asks whether the old table, whose name no stack has, still exists. */
export function grantFindOldTable(table: ITable, grantee: IGrantable): void {
  const anyTable = Stack.of(table).formatArn({ service: 'dynamodb', resource: 'table', resourceName: '*' });
  allow(grantee, ['dynamodb:DescribeTable'], anyTable);
}

export function grantStream(table: ITable, reader: IFunction): void {
  table.grantStreamRead(reader);
  Validations.of(reader.role as IRole).acknowledge({
    id: 'AwsSolutions-IAM5[Resource::*]',
    reason: "CDK's stream grant allows dynamodb:ListStreams on every resource. It reveals no records.",
  });
}

/** Erasure starts with a condition check, which no operator is granted, so that one who lacks this changes nothing. */
export function grantEraseTable(table: ITable, grantee: IGrantable): void {
  grantTable(table, grantee, ['ConditionCheckItem', 'Scan', 'GetItem', 'BatchGetItem', 'UpdateItem', 'PutItem']);
  allow(grantee, ['cloudformation:DescribeStacks'], Stack.of(table).stackId);
}
