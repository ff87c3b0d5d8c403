import { Duration, Fn, Stack, Token } from 'aws-cdk-lib';
import { type CfnRule, EventBus, type IEventBus, Rule, RuleTargetInput, Schedule } from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { Route } from '../deployment/outputs.js';
import type { Requirement } from './requirements.js';

export function everyMinute(scope: Construct, id: string, target: IFunction, input?: object): Route {
  const rule = new Rule(scope, id, { schedule: Schedule.rate(Duration.minutes(1)) });
  // A run that is missed is not worth making up: the next is a minute away.
  const event = input && RuleTargetInput.fromObject(input);
  rule.addTarget(new targets.LambdaFunction(target, { event, maxEventAge: Duration.minutes(1) }));
  return { arn: rule.ruleArn, targetArn: target.functionArn };
}

export function sameRegion(scope: Construct, bus: IEventBus): Requirement {
  const regions = [bus.env.region, Stack.of(scope).region];
  const met = regions.some((region) => Token.isUnresolved(region)) || regions[0] === regions[1];
  return [met, `The bus is in ${regions[0]} and this stack in ${regions[1]}. Use a bus in the stack's own region.`];
}

export function isForeign(scope: Construct, bus: IEventBus): boolean {
  return !Token.isUnresolved(bus.env.account) && bus.env.account !== Stack.of(scope).account;
}

/** With the dimensions of its metrics. They come from its ARN, since on a custom bus `ruleName` is BUS|NAME. */
function createRule(scope: Construct, id: string, eventBus: IEventBus, eventPattern: object) {
  const rule = new Rule(scope, id, { eventBus, eventPattern });
  const part = (index: number): string => Fn.select(index, Fn.split('/', rule.ruleArn));
  const dimensions: Record<string, string> =
    eventBus.eventBusName === 'default' ? { RuleName: part(1) } : { EventBusName: part(1), RuleName: part(2) };
  return { rule, dimensions };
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
  deadLetterQueue?: IQueue,
): { rule: Rule; forwards: Route[]; dimensions: Record<string, string> } {
  if (!isForeign(scope, bus)) return { ...createRule(scope, id, bus, pattern), forwards: [] };

  const bridge = new Construct(scope, `${id}Bridge`);
  const localBus = new EventBus(bridge, 'Bus');
  const forward = new Rule(bridge, 'Forward', { eventPattern: pattern });
  // A name alone would mean a bus in this account.
  (forward.node.defaultChild as CfnRule).eventBusName = bus.eventBusArn;
  forward.addTarget(new targets.EventBus(localBus, { deadLetterQueue }));
  const forwards = [{ arn: forward.ruleArn, targetArn: localBus.eventBusArn }];
  return { ...createRule(scope, id, localBus, pattern), forwards };
}
