import type { Duration, RemovalPolicy } from 'aws-cdk-lib';
import type { IAlarmAction } from 'aws-cdk-lib/aws-cloudwatch';
import type { IKey } from 'aws-cdk-lib/aws-kms';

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
   * What becomes of the tables, queues, logs and bucket when the construct is removed.
   * @default RemovalPolicy.RETAIN
   */
  readonly removalPolicy?: RemovalPolicy;
}

export function seconds(duration: Duration | undefined, fallback: number): number {
  return duration?.toSeconds() ?? fallback;
}
