import { RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import {
  AttributeType,
  BillingMode,
  ProjectionType,
  type StreamViewType,
  Table,
  TableEncryption,
} from 'aws-cdk-lib/aws-dynamodb';
import type { Grant, IGrantable, IRole } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { type IndexSchema, PARTITION_KEY, TTL_ATTRIBUTE } from '../../store/dynamo/schema.js';
import { type CommonProps, storePolicyOf } from './common-props.js';
import { allow } from './grants.js';

/** Every index is made with the table, since CloudFormation adds only one in each later deploy. */
export function createTable(
  scope: Construct,
  props: CommonProps,
  indexes: readonly IndexSchema[],
  stream?: StreamViewType,
): Table {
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
  return table;
}

/** Grants `actions` on the table itself, and queries of `indexes`. */
export function grantTable(
  table: Table,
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

export function grantStream(table: Table, reader: IFunction): void {
  table.grantStreamRead(reader);
  Validations.of(reader.role as IRole).acknowledge({
    id: 'AwsSolutions-IAM5[Resource::*]',
    reason: "CDK's stream grant allows dynamodb:ListStreams on every resource. It reveals no records.",
  });
}

/** Erasure starts with a condition check, which no operator is granted, so that one who lacks this changes nothing. */
export function grantEraseTable(table: Table, grantee: IGrantable): void {
  grantTable(table, grantee, ['ConditionCheckItem', 'Scan', 'GetItem', 'BatchGetItem', 'UpdateItem', 'PutItem']);
  allow(grantee, ['cloudformation:DescribeStacks'], Stack.of(table).stackId);
}
