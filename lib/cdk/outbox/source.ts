import { Arn, ArnFormat, type Duration, Stack, Token } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { Construct } from 'constructs';
import { OutboxError } from '../../base/errors.js';
import { DEFAULTS } from '../../deployment/settings.js';
import { seconds } from '../shared/common-props.js';
import { checkProps, DURATION, NAME } from '../shared/prop-kinds.js';

/** An outbox whose events a consumer's monitor verifies: an `Outbox`, or the result of `Outbox.fromAttributes`. */
export interface OutboxSource extends Construct {
  /** The table that holds its events and their log. */
  readonly table: Pick<ITable, 'tableName' | 'tableArn' | 'encryptionKey'>;
  /** How long it keeps a published event. */
  readonly eventRetentionSeconds: number;
}

/** What `Outbox.fromAttributes` takes. */
export interface OutboxAttributes {
  /**
   * The name of its table, in this account and region.
   * @default - none, and then `tableArn` is required
   */
  readonly tableName?: string;
  /**
   * The ARN of its table, which may be another account's. That table's policy must then admit the inbox's monitor.
   * @default - none, and then `tableName` is required
   */
  readonly tableArn?: string;
  /**
   * The `eventRetention` that it was deployed with.
   * @default 14 days
   */
  readonly eventRetention?: Duration;
}

/** Whether the attributes name a table that the stack's functions can reach, and if not, what they need. */
function unmetNeed(stack: Stack, { tableName, tableArn }: OutboxAttributes): string | undefined {
  if (!tableName === !tableArn) return 'either tableName or tableArn';
  if (!tableArn || Token.isUnresolved(tableArn)) return undefined;
  if (!/^arn:[^:]+:dynamodb:[^:]+:\d+:table\/[\w.-]+$/.test(tableArn)) return "a DynamoDB table's ARN as tableArn";
  const { region } = Arn.split(tableArn, ArnFormat.SLASH_RESOURCE_NAME);
  return Token.isUnresolved(stack.region) || region === stack.region ? undefined : `a table in ${stack.region}`;
}

export class ImportedOutbox extends Construct implements OutboxSource {
  readonly table: OutboxSource['table'];
  readonly eventRetentionSeconds: number;

  constructor(scope: Construct, id: string, attributes: OutboxAttributes) {
    super(scope, id);
    const stack = Stack.of(this);
    const need = unmetNeed(stack, attributes ?? {});
    if (need) throw new OutboxError('INVALID_CONFIG', `${this.node.path} needs ${need}.`);
    checkProps(this.node.path, attributes, { tableName: NAME, tableArn: NAME, eventRetention: DURATION });
    const { tableName: name, tableArn: arn } = attributes;
    // DynamoDB takes an ARN wherever it takes a name, and only an ARN reaches another account.
    const isNear = arn !== undefined && !Token.isUnresolved(arn) && arn.split(':')[4] === stack.account;
    this.table = {
      tableName: name ?? ((isNear ? arn.split('/')[1] : arn) as string),
      tableArn: arn ?? stack.formatArn({ service: 'dynamodb', resource: 'table', resourceName: name }),
    };
    this.eventRetentionSeconds = seconds(attributes.eventRetention, DEFAULTS.eventRetentionSeconds);
  }
}
