import { type Duration, Resource, Stack, Token } from 'aws-cdk-lib';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { CfnFunction, IAlias, IVersion, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct, IConstruct } from 'constructs';
import { isRecord } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import { DEFAULTS } from '../../deployment/settings.js';
import { LONG_TIMEOUT_SECONDS } from '../../deployment/worker.js';
import { isSubscription, type Subscription } from '../../events/subscription.js';
import type { Outbox } from '../outbox/outbox.js';
import type { OutboxSource } from '../outbox/source.js';
import { outboxesOn } from '../shared/bus-members.js';
import { isForeign } from '../shared/buses.js';
import { COMMON_KINDS, type CommonProps, seconds } from '../shared/common-props.js';
import { CHECKED_ELSEWHERE, COUNT, DURATION, having, type Kinds, NAME, NUMBER } from '../shared/prop-kinds.js';
import { inRange, type Requirement } from '../shared/requirements.js';
import { functionBehind } from '../shared/settings.js';
import type { ConsumerAlarmThresholds } from './alarms.js';
import type { Inbox } from './inbox.js';
import { busesOf } from './routing.js';

/** Props for `Consumer`. Those that `Inbox` also has default to the inbox's. */
export interface ConsumerProps extends CommonProps {
  /** The events to receive: the result of `defineSubscription` that the handler's code also uses. */
  readonly subscription: Subscription;
  /**
   * The bus that the events are published to, which may be another stack's or imported from another account. Or
   * several, such as the default bus, a partner's and an outbox's. Each gets a rule.
   */
  readonly bus: IEventBus | readonly IEventBus[];
  /**
   * By the type of an external event, an EventBridge pattern for its `detail`, such as
   * `{ 'Object Created': { bucket: { name: [bucket.bucketName] } } }`.
   * @default - every event of that source and type
   */
  readonly detailPatterns?: Readonly<Record<string, object>>;
  /**
   * Where `bus` is another account's, the name of the bus that is made here to receive from it. Set it if you deploy
   * this stack twice to one account and region. Changing it replaces that bus and its rule.
   * @default - a name made from the construct's path, which leaves out `stackName`
   */
  readonly forwardingBusName?: string;
  /** Where the handler records the events that it has applied. */
  readonly inbox: Inbox;
  /**
   * The function whose handler is `createConsumer(subscription, ...)`, or an alias or version of it. It must be in this stack.
   * @default - none, and then `worker` is required
   */
  readonly handler?: LambdaFunction | IAlias | IVersion;
  /**
   * The process that polls the queue with `startWorker`. Give its container the consumer's `environment`.
   * @default - none, and then `handler` is required
   */
  readonly worker?: WorkerProps;
  /**
   * Where the handler emits events. It must be in the inbox's account and region.
   * @default - the handler emits nothing
   */
  readonly outbox?: Outbox;
  /**
   * Further outboxes that publish its events, as constructs or from `Outbox.fromAttributes`. The monitor reads their
   * logs to find and recover lost events. List only those whose events reach `bus`, since it delivers any that do not.
   * @default - those on `bus` that are in this stack, the bus's or the inbox's
   */
  readonly outboxes?: readonly OutboxSource[];
  /**
   * The most messages that one invocation gets. Above 10, SQS needs a `maxBatchingWindow`.
   * @default - 10, or 1 for a worker whose timeout is over 15 minutes
   */
  readonly batchSize?: number;
  /**
   * How long a message may wait for its batch to fill. With any window, a quiet queue can wait up to 20 seconds.
   * @default - no wait, or 1 second if `batchSize` is above 10
   */
  readonly maxBatchingWindow?: Duration;
  /**
   * The most invocations at once.
   * @default 50, or the handler's reserved concurrency if that is lower
   */
  readonly maxConcurrency?: number;
  /**
   * How often a message that cannot wait in the inbox is delivered before it is dead-lettered. At least 5.
   * @default 9
   */
  readonly maxReceiveCount?: number;
  /**
   * How long an event that keeps failing is retried before it is dead-lettered, up to 14 days. After three deliveries
   * it waits in the inbox and not in the queue, so an outage that is shorter than this needs no redrive.
   * @default 1 day
   */
  readonly maxRetryTime?: Duration;
  /**
   * For a saga: how long one may be open before the `stuck` alarm fires. It ends nothing; a timeout does that.
   * @default 30 days
   */
  readonly maxAge?: Duration;
  /**
   * When a message comes again after its invocation died.
   * @default - six times the handler's timeout, plus the batching window; or 15 minutes for a worker whose timeout is longer
   */
  readonly visibilityTimeout?: Duration;
  /**
   * How long a message may wait in the queue, as when the consumer is paused.
   * @default 7 days
   */
  readonly queueRetention?: Duration;
  /**
   * How long both dead-letter queues keep a message. Longer than `queueRetention`, since time there counts too.
   * @default 14 days
   */
  readonly deadLetterRetention?: Duration;
  /**
   * When the alarms fire.
   * @default - each threshold's own default
   */
  readonly alarmThresholds?: ConsumerAlarmThresholds;
}

/** The process that runs `startWorker`. */
export interface WorkerProps {
  /** What it runs as, such as an ECS task's role. */
  readonly grantee: IGrantable;
  /** How long a batch may take, up to 11 hours. The worker enforces it, and keeps the batch's messages hidden. */
  readonly timeout: Duration;
}

/** The props that tune a consumer, and that a template's configuration can set too. */
export const TUNING_KINDS: Kinds<
  Omit<ConsumerProps, 'subscription' | 'bus' | 'inbox' | 'handler' | 'worker' | 'outbox'>
> = {
  ...COMMON_KINDS,
  detailPatterns: ['an object of patterns, by type', isRecord],
  forwardingBusName: NAME,
  outboxes: CHECKED_ELSEWHERE,
  batchSize: NUMBER,
  maxBatchingWindow: DURATION,
  maxConcurrency: COUNT,
  maxReceiveCount: NUMBER,
  maxRetryTime: DURATION,
  maxAge: DURATION,
  visibilityTimeout: DURATION,
  queueRetention: DURATION,
  deadLetterRetention: DURATION,
  alarmThresholds: {
    deadLetters: COUNT,
    unknownEffects: COUNT,
    queueAge: DURATION,
    heldAge: DURATION,
    failureAge: DURATION,
    waitingAge: DURATION,
    verificationLag: DURATION,
    silence: DURATION,
  },
};

export const CONSUMER_KINDS: Kinds<ConsumerProps> = {
  subscription: CHECKED_ELSEWHERE,
  bus: CHECKED_ELSEWHERE,
  inbox: CHECKED_ELSEWHERE,
  handler: CHECKED_ELSEWHERE,
  worker: { grantee: CHECKED_ELSEWHERE, timeout: CHECKED_ELSEWHERE },
  outbox: having('grantWrite', 'an Outbox'),
  ...TUNING_KINDS,
};

const DAY_SECONDS = 86_400;
const PATTERN_CHARACTERS = 2048;

function reservedConcurrency(handler: ConsumerProps['handler']): number {
  const reserved = (functionBehind(handler)?.node.defaultChild as CfnFunction | undefined)
    ?.reservedConcurrentExecutions;
  return reserved === undefined || Token.isUnresolved(reserved) ? Infinity : reserved;
}

/** A nested stack can take the queue as a parameter and give the function as an output. Any other pair is a cycle. */
function isWithin(stack: Stack, inner: Stack | undefined): boolean {
  return inner !== undefined && (inner === stack || isWithin(stack, inner.nestedStackParent));
}

/** What must hold before anything can be made. The rest is listed at synthesis. */
export function checkParts(
  scope: Construct,
  { subscription, bus, inbox, outboxes = [] }: ConsumerProps,
  handler: IConstruct | undefined,
): asserts handler {
  const fn = functionBehind(handler);
  const buses = busesOf({ bus });
  const isBus = buses.length > 0 && buses.every((each) => typeof each?.eventBusArn === 'string');
  const requirements: Requirement[] = [
    [isSubscription(subscription), 'the result of defineSubscription as its subscription'],
    [fn !== undefined, 'a Function made in this app, or an alias or version of one, as its handler, or else a worker'],
    [
      !fn || [fn, handler].every((part) => isWithin(Stack.of(scope), Stack.of(part as IConstruct))),
      "its handler in its own stack, since the queue and the function refer to each other. Move the Consumer to the handler's stack, and pass the bus and the inbox there",
    ],
    [inbox?.table !== undefined, 'an Inbox as its inbox'],
    [
      Array.isArray(outboxes) && outboxes.every((each) => each?.eventRetentionSeconds !== undefined),
      'a list of Outbox constructs, or of results of Outbox.fromAttributes, as its outboxes',
    ],
    [isBus, 'an event bus, such as outbox.bus, or a list of them, as its bus'],
    [
      !isBus || !buses.some((each) => Resource.isOwnedResource(each) && isForeign(scope, each)),
      "another account's bus imported with EventBus.fromEventBusArn, since CloudFormation cannot refer across accounts",
    ],
  ];
  const unmet = requirements.filter(([met]) => !met).map(([, need]) => need);
  if (unmet.length > 0) throw new OutboxError('INVALID_CONFIG', `${scope.node.path} needs ${unmet.join('; ')}.`);
}

export function consumerValues(props: ConsumerProps) {
  const timeoutSeconds = seconds(props.worker?.timeout ?? functionBehind(props.handler)?.timeout, 3);
  const isLong = props.worker !== undefined && timeoutSeconds > LONG_TIMEOUT_SECONDS;
  // A batch lasts as long as its slowest event.
  const batchSize = props.batchSize ?? (isLong ? 1 : 10);
  const windowSeconds = seconds(props.maxBatchingWindow, batchSize > 10 ? 1 : 0);
  const leastVisibilitySeconds = isLong ? LONG_TIMEOUT_SECONDS : 6 * timeoutSeconds + windowSeconds;
  return {
    timeoutSeconds,
    batchSize,
    windowSeconds,
    leastVisibilitySeconds,
    visibilitySeconds: seconds(props.visibilityTimeout, leastVisibilitySeconds),
    retentionSeconds: seconds(props.queueRetention, 7 * DAY_SECONDS),
    deadLetterRetentionSeconds: seconds(props.deadLetterRetention, 14 * DAY_SECONDS),
    maxReceiveCount: props.maxReceiveCount ?? 9,
    maxRetrySeconds: props.maxRetryTime?.toSeconds(),
    maxConcurrency: props.maxConcurrency ?? Math.max(2, Math.min(50, reservedConcurrency(props.handler))),
  };
}

export function consumerRequirements(
  props: ConsumerProps,
  values: ReturnType<typeof consumerValues>,
  pattern: object,
): Requirement[] {
  const { inbox, outbox, handler } = props;
  const sources = [...outboxesOn(busesOf(props)).map(({ source }) => source), ...(props.outboxes ?? [])];
  const retentions = sources.map((source) => source.eventRetentionSeconds);
  const replaySeconds = retentions.length > 0 ? Math.max(...retentions) : DEFAULTS.eventRetentionSeconds;
  const horizonSeconds = replaySeconds + DAY_SECONDS + 2 * values.deadLetterRetentionSeconds;
  const days = (count: number): string => `${Number((count / DAY_SECONDS).toFixed(2))} days`;
  const patternLength = JSON.stringify(pattern).length;
  const together = !outbox || Stack.of(outbox).environment === Stack.of(inbox).environment;
  return [
    inRange('batchSize', values.batchSize, 1, 10_000),
    [
      inbox.markerRetentionSeconds >= horizonSeconds,
      `The inbox's markerRetention is ${days(inbox.markerRetentionSeconds)}, but a duplicate can arrive for ${days(horizonSeconds)}: ` +
        `${days(replaySeconds)} of replay, 1 on the bus, and twice the deadLetterRetention. Raise markerRetention.`,
    ],
    inRange(
      'visibilityTimeout, in seconds,',
      values.visibilitySeconds,
      values.leastVisibilitySeconds,
      43_200,
      "six times the handler's timeout plus the batching window, or throttles dead-letter good messages",
    ),
    inRange(
      'maxReceiveCount',
      values.maxReceiveCount,
      5,
      1000,
      'a crash counts as a receive for every message of its batch',
    ),
    inRange('maxRetryTime, in seconds,', values.maxRetrySeconds ?? DAY_SECONDS, 60, 14 * DAY_SECONDS),
    [
      values.maxRetrySeconds === undefined || inbox.markerRetentionSeconds >= values.maxRetrySeconds + DAY_SECONDS,
      "The inbox's markerRetention must be a day longer than maxRetryTime, or an event would be refused as too old while it waits. Raise the one or lower the other.",
    ],
    inRange(
      'queueRetention, in seconds,',
      values.retentionSeconds,
      DAY_SECONDS,
      14 * DAY_SECONDS,
      'SQS deletes what waits longer',
    ),
    [
      values.deadLetterRetentionSeconds > values.retentionSeconds,
      'deadLetterRetention must be longer than queueRetention, since time in the queue counts against it. Raise the one or lower the other.',
    ],
    [
      values.batchSize <= 10 || values.windowSeconds >= 1,
      'A batchSize above 10 needs a maxBatchingWindow of 1 second or more.',
    ],
    [
      !(values.maxConcurrency > reservedConcurrency(handler)),
      `maxConcurrency is ${values.maxConcurrency}, above the handler's reserved concurrency, so throttles would dead-letter good messages. Reserve as much.`,
    ],
    [
      patternLength <= PATTERN_CHARACTERS,
      `The rule's pattern has ${patternLength} characters, and EventBridge's limit is ${PATTERN_CHARACTERS}. Split the subscription, or shorten its where.`,
    ],
    [
      together,
      'The outbox and the inbox must be in one account and region, since one transaction writes to both. Give this consumer an Outbox of its own.',
    ],
  ];
}
