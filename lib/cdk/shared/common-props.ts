import { type Duration, RemovalPolicy } from 'aws-cdk-lib';
import type { IAlarmAction } from 'aws-cdk-lib/aws-cloudwatch';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { having, type Kinds, listOf, oneOf } from './prop-kinds.js';

/** The props that `Outbox`, `Inbox` and `Consumer` share. A `Consumer` takes those that it lacks from its inbox. */
export interface CommonProps {
  /**
   * A customer managed key for this construct's tables, queues, logs and bucket.
   * @default - keys that AWS owns
   */
  readonly encryptionKey?: IKey;
  /**
   * What every alarm does when it fires.
   * @default - nothing
   */
  readonly alarmActions?: readonly IAlarmAction[];
  /**
   * What becomes of the tables, queues, logs and bucket when the construct is removed. `DESTROY` also empties the
   * bucket. Under any other, tables and buckets are always kept, and tables have deletion protection.
   * @default RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE, which keeps queues and logs unless the deploy that made them rolls back
   */
  readonly removalPolicy?: RemovalPolicy;
  /**
   * `'none'` is for preview stages. It leaves out the alarms, the dashboard and the custom metrics, which are most of
   * an idle stack's cost. Events are delivered and retried as usual, but nobody is told when one is stuck.
   * @default 'full'
   */
  readonly monitoring?: 'full' | 'none';
}

export const COMMON_KINDS: Kinds<CommonProps> = {
  encryptionKey: having('keyArn', 'a KMS key'),
  alarmActions: listOf(having('bind', 'an alarm action, such as new SnsAction(topic)')),
  removalPolicy: oneOf(
    [RemovalPolicy.RETAIN, RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE, RemovalPolicy.DESTROY],
    'RemovalPolicy.RETAIN, RETAIN_ON_UPDATE_OR_DELETE or DESTROY',
  ),
  monitoring: oneOf(['full', 'none'], "'full' or 'none'"),
};

export function removalPolicyOf({ removalPolicy }: CommonProps): RemovalPolicy {
  return removalPolicy ?? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;
}

/** For a table or a bucket. Functions may write to it before its first deploy has ended, so not even a rollback deletes it. */
export function storePolicyOf({ removalPolicy }: CommonProps): RemovalPolicy {
  return removalPolicy === RemovalPolicy.DESTROY ? removalPolicy : RemovalPolicy.RETAIN;
}

export function seconds(duration: Duration | undefined, fallback: number): number {
  return duration?.toSeconds() ?? fallback;
}
