import { type Duration, Stack } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { OutboxError } from '../../base/errors.js';
import { SAGA_READER_VARIABLE, type SagaReaderSettings } from '../../deployment/saga-readers.js';
import { timeoutEventOf } from '../../events/saga-timeouts.js';
import { isSaga, type Subscription, storedNameOf } from '../../events/subscription.js';
import { sagaKey } from '../../store/inbox/sagas.js';
import { seconds } from '../shared/common-props.js';
import { allowIf } from '../shared/grants.js';
import type { Requirement } from '../shared/requirements.js';
import { addSettings, functionBehind } from '../shared/settings.js';

const DEFAULT_MAX_AGE_SECONDS = 2_592_000;

/** The props of a `Consumer` that matter to a saga. */
interface SagaProps {
  readonly subscription: Subscription & { readonly timeouts?: readonly string[] };
  readonly bus: IEventBus | readonly IEventBus[];
  readonly outbox?: { readonly bus: IEventBus };
  readonly maxAge?: Duration;
}

/** What the outputs say of a saga. Nothing for a plain subscription. */
export function sagaOf({ subscription, maxAge }: SagaProps): { readonly maxAgeSeconds: number } | undefined {
  return isSaga(subscription) ? { maxAgeSeconds: seconds(maxAge, DEFAULT_MAX_AGE_SECONDS) } : undefined;
}

/**
 * Adds a saga's timeouts to its events, and the bus that they are published to. Even if it lists none, since an
 * earlier deploy may have set some.
 */
export function withTimeouts<Props extends SagaProps>(scope: Construct, props: Props): Props {
  const { subscription, outbox } = props;
  if (!isSaga(subscription) || !outbox?.bus) return props;
  const arnOf = (bus: IEventBus): string => JSON.stringify(Stack.of(scope).resolve(bus?.eventBusArn));
  const buses = [props.bus].flat();
  return {
    ...props,
    subscription: { ...subscription, events: [...subscription.events, timeoutEventOf(subscription)] },
    bus: buses.some((bus) => arnOf(bus) === arnOf(outbox.bus)) ? props.bus : [...buses, outbox.bus],
  };
}

/** Grants the reading of one subscription's sagas, and of no other item of the inbox. */
export function grantReadSagas(owner: Construct, saga: Subscription, table: ITable, grantee: IGrantable): void {
  if (!isSaga(saga)) {
    throw new OutboxError('INVALID_CONFIG', `grantReadSagas is for a saga, and ${saga.name} is a plain subscription.`);
  }
  const subscription = storedNameOf(saga);
  const keys = { 'dynamodb:LeadingKeys': [`${sagaKey(subscription, '')}*`] };
  allowIf(grantee, ['dynamodb:GetItem'], table.tableArn, { 'ForAllValues:StringLike': keys });
  table.encryptionKey?.grantDecrypt(grantee);
  const fn = functionBehind(grantee);
  const settings: SagaReaderSettings = { subscription, inboxTableName: table.tableName };
  if (fn) addSettings(fn, SAGA_READER_VARIABLE, owner, settings);
}

export function sagaRequirements(props: SagaProps): Requirement[] {
  const { subscription, outbox, maxAge } = props;
  const saga = sagaOf(props);
  if (!saga) return [[maxAge === undefined, `maxAge is for a saga, and ${subscription.name} is a plain subscription.`]];
  return [
    [
      outbox !== undefined || !subscription.timeouts?.length,
      `The saga ${subscription.name} has timeouts, which are scheduled events. Give its Consumer an outbox.`,
    ],
    [saga.maxAgeSeconds >= 60, 'maxAge must be a minute or more, since that is how often sagas are measured.'],
  ];
}
