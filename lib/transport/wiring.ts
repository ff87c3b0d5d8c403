import { DescribeEventBusCommand, DescribeRuleCommand, ListTargetsByRuleCommand } from '@aws-sdk/client-eventbridge';
import { type Connection, isNamed, request } from '../base/requests.js';

export interface RuleState {
  readonly enabled: boolean;
  /** JSON. A schedule's rule has none. */
  readonly pattern?: string;
}

export interface RuleAddress {
  readonly name: string;
  readonly busArn?: string;
}

function absent(error: unknown): undefined {
  if (!isNamed(error, 'ResourceNotFoundException')) throw error;
}

export async function busExists(eventBridge: Connection, busArn: string): Promise<boolean> {
  return (await request(eventBridge, new DescribeEventBusCommand({ Name: busArn })).catch(absent)) !== undefined;
}

export function ruleAddressOf(ruleArn: string): RuleAddress {
  const [, prefix, bus, name = ''] = /^(.*?):rule\/(?:(.+)\/)?([^/]+)$/.exec(ruleArn) ?? [];
  return { name, busArn: bus && `${prefix}:event-bus/${bus}` };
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
