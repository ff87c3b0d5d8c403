import {
  DescribeEventBusCommand,
  DescribeRuleCommand,
  ListRulesCommand,
  ListTargetsByRuleCommand,
} from '@aws-sdk/client-eventbridge';
import { type Connection, isNamed, request } from '../base/requests.js';
import { OWN_SOURCE } from '../events/heartbeat.js';

export interface RuleState {
  readonly enabled: boolean;
  /** JSON. A schedule's rule has none. */
  readonly pattern?: string;
}

export interface RuleAddress {
  readonly name: string;
  readonly busArn: string;
}

function absent(error: unknown): undefined {
  if (!isNamed(error, 'ResourceNotFoundException')) throw error;
}

export async function busExists(eventBridge: Connection, busArn: string): Promise<boolean> {
  return (await request(eventBridge, new DescribeEventBusCommand({ Name: busArn })).catch(absent)) !== undefined;
}

/** The ARN of a rule on a default bus names no bus. With none given, EventBridge would look in the caller's account. */
export function ruleAddressOf(ruleArn: string): RuleAddress {
  const [, prefix, bus = 'default', name = ''] = /^(.*?):rule\/(?:(.+)\/)?([^/]+)$/.exec(ruleArn) ?? [];
  return { name, busArn: `${prefix}:event-bus/${bus}` };
}

/** Nothing for a rule that does not exist. */
export async function readRule(eventBridge: Connection, { name, busArn }: RuleAddress): Promise<RuleState | undefined> {
  const rule = await request(eventBridge, new DescribeRuleCommand({ Name: name, EventBusName: busArn })).catch(absent);
  return rule && { enabled: rule.State?.startsWith('ENABLED') === true, pattern: rule.EventPattern };
}

export async function readTargetArns(eventBridge: Connection, { name, busArn }: RuleAddress): Promise<string[]> {
  const command = new ListTargetsByRuleCommand({ Rule: name, EventBusName: busArn });
  const { Targets = [] } = await request(eventBridge, command);
  return Targets.map(({ Arn = '' }) => Arn);
}

/** The table of each outbox that publishes to the bus, known by the rule that brings its heartbeats back. */
export async function outboxTablesOn(eventBridge: Connection, busArn: string): Promise<string[]> {
  const tables = new Set<string>();
  let NextToken: string | undefined;
  do {
    const page = await request(eventBridge, new ListRulesCommand({ EventBusName: busArn, NextToken }));
    for (const { EventPattern = '{}' } of page.Rules ?? []) {
      const { source, detail } = JSON.parse(EventPattern);
      const table = source?.[0] === OWN_SOURCE && detail?.tableName?.[0];
      if (typeof table === 'string') tables.add(table);
    }
    NextToken = page.NextToken;
  } while (NextToken);
  return [...tables];
}
