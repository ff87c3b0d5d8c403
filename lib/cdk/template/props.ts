import type { Duration, Stack } from 'aws-cdk-lib';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import { isRecord } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import type { Subscription } from '../../events/subscription.js';
import { INBOX_KINDS, type InboxProps } from '../consumer/inbox.js';
import { type ConsumerProps, TUNING_KINDS } from '../consumer/props.js';
import { OUTBOX_KINDS } from '../outbox/kinds.js';
import type { OutboxProps } from '../outbox/props.js';
import { BUS, CHECKED_ELSEWHERE, checkProps, DURATION, FLAG, type Kinds, listOf } from '../shared/prop-kinds.js';

/** One subscription's part of `TemplateProps`. The rest is as for the `Consumer` construct. */
export interface TemplateConsumerProps
  extends Omit<ConsumerProps, 'subscription' | 'bus' | 'inbox' | 'handler' | 'worker' | 'outbox'> {
  /**
   * The longest timeout that you will give the function. The queue's visibility follows from it.
   * @default 30 seconds
   */
  readonly timeout?: Duration;
  /**
   * Whether the handler emits events to the template's outbox.
   * @default false, or true for a saga
   */
  readonly emits?: boolean;
  /**
   * For a saga: whether to make a policy and settings for code that calls `readSaga`.
   * @default false
   */
  readonly readPolicy?: boolean;
  /**
   * Whether `startWorker` polls the queue. The template then takes a role and no function.
   * @default false
   */
  readonly worker?: boolean;
  /**
   * Further buses to receive from, such as a partner's or another team's. Add new ones at the end.
   * @default - only the outbox's bus, and the default bus for AWS's own events
   */
  readonly otherBuses?: readonly IEventBus[];
}

/** What `outbox template --config` sets: the props of the constructs that the templates are made from. */
export interface TemplateProps {
  /**
   * The outbox's props, or false for a service that only consumes.
   * @default - the construct's defaults, and a bus that is named after the stack
   */
  readonly outbox?: OutboxProps | false;
  /**
   * The inbox's props.
   * @default - the construct's defaults
   */
  readonly inbox?: InboxProps;
  /**
   * Each consumer's props, by the name of its subscription.
   * @default - the construct's defaults
   */
  readonly consumers?: Readonly<Record<string, TemplateConsumerProps>>;
  /**
   * Adds a role that has `grantOperate` on everything, for those whom your account lets assume it.
   * @default false
   */
  readonly operatorRole?: boolean;
}

/** The default export of a configuration module. A function gets the outbox's stack, to make or import resources in. */
export type TemplateConfig = TemplateProps | ((stack: Stack) => TemplateProps);

const CONSUMER_KINDS: Kinds<TemplateConsumerProps> = {
  timeout: DURATION,
  emits: FLAG,
  worker: FLAG,
  readPolicy: FLAG,
  otherBuses: listOf(BUS),
  ...TUNING_KINDS,
};

export function misconfigured(problem: string): OutboxError {
  return new OutboxError('INVALID_CONFIG', problem);
}

export function readConfig(
  config: TemplateConfig,
  stack: Stack,
  subscriptions: readonly Subscription[],
): TemplateProps {
  const props = typeof config === 'function' ? config(stack) : config;
  if (props instanceof Promise) throw misconfigured('The configuration is asynchronous. Return the props themselves.');
  checkProps('config', props, {
    outbox: props?.outbox === false ? CHECKED_ELSEWHERE : OUTBOX_KINDS,
    inbox: INBOX_KINDS,
    consumers: ['an object of props, by subscription', isRecord],
    operatorRole: FLAG,
  });
  const { outbox, consumers = {} } = props;
  for (const [name, each] of Object.entries(consumers)) checkProps(`config.consumers.${name}`, each, CONSUMER_KINDS);
  const names = subscriptions.map(({ name }) => name);
  const stray = Object.keys(consumers).find((name) => !names.includes(name));
  if (stray) {
    throw misconfigured(`consumers.${stray} names no subscription. The module has: ${names.join(', ') || 'none'}.`);
  }
  if (outbox === false && names.length === 0) {
    throw misconfigured('With no outbox and no subscription, the template would be empty. Name a module that has one.');
  }
  return props;
}
