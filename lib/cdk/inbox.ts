import type { Duration } from 'aws-cdk-lib';
import type { Table } from 'aws-cdk-lib/aws-dynamodb';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { DEFAULTS } from '../deployment/settings.js';
import { ATTENTION_INDEX } from '../store/schema.js';
import { type CommonProps, requireAtSynth, seconds } from './common.js';
import { createFunction, type OwnFunctionProps } from './functions.js';
import { createTable, grantTable } from './tables.js';

export interface InboxProps extends OwnFunctionProps {
  /**
   * How long it is remembered that an event was applied, or an effect done. It must outlast every way in which the
   * event can arrive again.
   * @default 45 days
   */
  readonly markerRetention?: Duration;
}

/** The table in which any number of consumers record what they have applied. */
export class Inbox extends Construct {
  readonly table: Table;
  /** Measures what waits in the table. Each consumer schedules it for its own subscription. */
  readonly monitor: LambdaFunction;
  /** @internal */
  readonly markerRetentionSeconds: number;
  /**
   * What its consumers inherit.
   * @internal
   */
  readonly common: CommonProps;
  /** @internal */
  readonly subscriptions: string[] = [];

  constructor(scope: Construct, id: string, props: InboxProps = {}) {
    super(scope, id);
    this.common = props;
    this.markerRetentionSeconds = seconds(props.markerRetention, DEFAULTS.markerRetentionSeconds);
    this.table = createTable(this, props, [ATTENTION_INDEX]);
    this.monitor = createFunction(this, 'Monitor', props, {
      name: 'inbox-monitor',
      description: 'Measures held events, failures and unknown effects',
      timeoutSeconds: 30,
      memorySize: 256,
    });
    grantTable(this.table, this.monitor, [], [ATTENTION_INDEX]);
    requireAtSynth(this, () =>
      this.subscriptions.map((name, index) => [
        this.subscriptions.indexOf(name) === index,
        `Two consumers have the subscription name ${name}, so each would drop what the other applied. Rename one.`,
      ]),
    );
  }
}
