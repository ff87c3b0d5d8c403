import { Duration, Fn, Resource, Stack, Token } from 'aws-cdk-lib';
import { type CfnRule, type IEventBus, Rule, Schedule } from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { Route } from '../../deployment/outputs.js';
import { createBus, isForeign } from './buses.js';

export function everyMinute(scope: Construct, id: string, target: IFunction): Route {
  const rule = new Rule(scope, id, { schedule: Schedule.rate(Duration.minutes(1)) });
  // A run that is missed is not worth making up: the next is a minute away.
  rule.addTarget(new targets.LambdaFunction(target, { maxEventAge: Duration.minutes(1) }));
  return { arn: rule.ruleArn, targetArn: target.functionArn };
}

export interface BusRule {
  readonly rule: Rule;
  /** The dimensions of the rule's metrics. Where they depend on the deploy, each set that they may be. */
  readonly dimensions: Record<string, string>[];
  /** A pattern that matches the rule's ARN, and is known before the rule exists. */
  readonly arnPattern: string;
  /** The rules on another account's bus that feed it. */
  readonly forwards: Route[];
}

function dimensionsOf(rule: Rule, bus: IEventBus): Record<string, string>[] {
  const { eventBusName: EventBusName } = bus;
  // `ruleName` is NAME on the default bus and BUS|NAME on any other, so doubled it always has NAME second.
  const RuleName = Fn.select(1, Fn.split('|', `${rule.ruleName}|${rule.ruleName}`));
  if (EventBusName === 'default') return [{ RuleName }];
  const mayBeDefault = Token.isUnresolved(EventBusName) && !Resource.isOwnedResource(bus);
  return [{ EventBusName, RuleName }, ...(mayBeDefault ? [{ RuleName }] : [])];
}

function createRule(
  scope: Construct,
  id: string,
  eventBus: IEventBus,
  eventPattern: object,
): Omit<BusRule, 'forwards'> {
  const rule = new Rule(scope, id, { eventBus, eventPattern });
  const { eventBusName } = eventBus;
  const onDefaultBus = eventBusName === 'default';
  // A rule's ARN names any bus but the default one, and an imported name may turn out to be that.
  const namesBus = Resource.isOwnedResource(eventBus) || !(onDefaultBus || Token.isUnresolved(eventBusName));
  const resourceName = namesBus ? `${eventBusName}/*` : '*';
  return {
    rule,
    dimensions: dimensionsOf(rule, eventBus),
    arnPattern: Stack.of(scope).formatArn({ service: 'events', resource: 'rule', resourceName }),
  };
}

/**
 * A rule for `pattern`, with no target yet. Where the bus is another account's, a rule there forwards what matches to
 * a bus made here, and the returned rule is on that one.
 */
export function ruleOn(
  scope: Construct,
  id: string,
  bus: IEventBus,
  pattern: object,
  { deadLetterQueue, forwardingBusName }: { deadLetterQueue?: IQueue; forwardingBusName?: string },
): BusRule {
  if (!isForeign(scope, bus)) return { ...createRule(scope, id, bus, pattern), forwards: [] };

  const bridge = new Construct(scope, `${id}Bridge`);
  const localBus = createBus(bridge, 'forwardingBusName', forwardingBusName);
  const forward = new Rule(bridge, 'Forward', { eventPattern: pattern });
  // A name alone would mean a bus in this account.
  (forward.node.defaultChild as CfnRule).eventBusName = bus.eventBusArn;
  forward.addTarget(new targets.EventBus(localBus, { deadLetterQueue }));
  const forwards = [{ arn: forward.ruleArn, targetArn: localBus.eventBusArn }];
  return { ...createRule(scope, id, localBus, pattern), forwards };
}
