import { Annotations, Resource, Stack } from 'aws-cdk-lib';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';
import { isRecord } from '../../base/checks.js';
import type { Route } from '../../deployment/outputs.js';
import { eventPattern, type Routing, routingOf } from '../../events/routing.js';
import type { Subscription } from '../../events/subscription.js';
import { isPartnerBus, sameRegion } from '../shared/buses.js';
import { deliverTo, type Queues } from '../shared/queues.js';
import type { Requirement } from '../shared/requirements.js';
import { type BusRule, ruleOn } from '../shared/rules.js';

/** The props of a `Consumer` that decide which events reach its queue. */
interface RoutingProps {
  readonly subscription: Subscription;
  readonly bus: IEventBus | readonly IEventBus[];
  readonly forwardingBusName?: string;
  readonly detailPatterns?: Readonly<Record<string, object>>;
}

export function busesOf({ bus }: Pick<RoutingProps, 'bus'>): IEventBus[] {
  return [bus].flat();
}

export function consumerRouting({ subscription, detailPatterns = {} }: RoutingProps): Routing {
  const routing = routingOf(subscription);
  const external = routing.external?.map((each) =>
    Object.hasOwn(detailPatterns, each.type) ? { ...each, detail: detailPatterns[each.type] } : each,
  );
  return external ? { ...routing, external } : routing;
}

/** A rule watches one bus, so each bus gets one. The first keeps the id that a consumer of one bus has. */
export function createRules(
  scope: Construct,
  props: RoutingProps,
  pattern: object,
  queues: Queues,
  key?: IKey,
): { busRules: BusRule[]; routes: Route[] } {
  const { forwardingBusName } = props;
  const busRules = busesOf(props).map((bus, index) => {
    const suffix = index === 0 ? '' : `${index + 1}`;
    const busRule = ruleOn(scope, `Rule${suffix}`, bus, pattern, {
      deadLetterQueue: queues.deliveryDeadLetterQueue,
      forwardingBusName: forwardingBusName && suffix ? `${forwardingBusName}-${suffix}` : forwardingBusName,
    });
    deliverTo(busRule, queues, bus, key);
    return busRule;
  });
  warnOfMissingBus(scope, props);
  const targetArn = queues.queue.queueArn;
  return {
    busRules,
    routes: busRules.flatMap(({ rule, forwards }) => [...forwards, { arn: rule.ruleArn, targetArn }]),
  };
}

/** Only a warning, since a rule of the user's may forward such events to any bus. */
function warnOfMissingBus(scope: Construct, props: RoutingProps): void {
  const buses = busesOf(props);
  const isImported = (bus: IEventBus): boolean => !Resource.isOwnedResource(bus);
  const mayBePartner = (bus: IEventBus): boolean =>
    isPartnerBus(bus) || (isImported(bus) && bus.eventBusName !== 'default');
  for (const source of new Set(routingOf(props.subscription).external?.map((each) => each.source))) {
    const isPartner = source.startsWith('aws.partner');
    const mayCarry = isPartner ? mayBePartner : (bus: IEventBus) => isImported(bus) && !isPartnerBus(bus);
    if (!source.startsWith('aws.') || buses.some(mayCarry)) continue;
    const home = isPartner
      ? "the partner's own bus"
      : "the default bus, EventBus.fromEventBusName(scope, id, 'default')";
    Annotations.of(scope).addWarningV2(
      'dynamodb-outbox:externalBus',
      `Events of ${source} arrive on ${home}. Add that to bus, unless a rule of yours forwards them.`,
    );
  }
}

/** EventBridge takes only objects with fields, down to arrays with members. */
function isPattern(value: unknown): boolean {
  if (!isRecord(value)) return false;
  const members = Object.values(value);
  return members.length > 0 && members.every((each) => (Array.isArray(each) ? each.length > 0 : isPattern(each)));
}

const OPERATOR = /^(anything-but|cidr|equals-ignore-case|exactly|exists|numeric|prefix|suffix|wildcard|=|[<>]=?)$/;

/** EventBridge refuses a pattern that has, anywhere under `$or`, a field with the name of an operator. */
function refusedFields(pattern: object, underOr = false): string[] {
  return Object.entries(pattern).flatMap(([field, value]) => {
    if (field === '$or') return [value].flat().flatMap((branch) => refusedFields(Object(branch), true));
    return [
      ...(underOr && OPERATOR.test(field) ? [field] : []),
      ...(isRecord(value) ? refusedFields(value, underOr) : []),
    ];
  });
}

export function routingRequirements(scope: Construct, props: RoutingProps): Requirement[] {
  const buses = busesOf(props);
  const arns = buses.map((bus) => JSON.stringify(Stack.of(scope).resolve(bus.eventBusArn)));
  const types = routingOf(props.subscription).external?.map(({ type }) => type) ?? [];
  const refused = new Set(refusedFields(eventPattern(consumerRouting(props))));
  return [
    [
      refused.size === 0,
      `where or detailPatterns has the field ${[...refused].join(' and ')}, which EventBridge takes for an operator in a rule with alternatives, as this one is. Match on another field, or test this one in the handler.`,
    ],
    ...buses.map((bus) => sameRegion(scope, bus)),
    [new Set(arns).size === arns.length, 'bus lists one bus twice, so each event would come twice. Remove one.'],
    ...Object.entries(props.detailPatterns ?? {}).flatMap(([type, pattern]): Requirement[] => [
      [
        types.includes(type),
        `detailPatterns names ${type}, but the subscription's external types are: ${types.join(', ') || 'none'}. For an outbox's events, use where.`,
      ],
      [
        isPattern(pattern),
        `detailPatterns of ${type} must end each field in an array of values, such as { bucket: { name: ['photos'] } }.`,
      ],
    ]),
  ];
}
