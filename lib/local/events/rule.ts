import type { Resource } from '../cloudformation/deployment.js';
import { busName } from '../cloudformation/identities.js';
import type { LocalEvent } from '../types.js';
import { asList, type Json } from '../wire.js';
import { compileInput, compilePath } from './input.js';
import { compilePattern } from './pattern.js';
import { compileSchedule } from './schedule.js';

const MAX_PATTERN_CHARACTERS = 2048;

export interface Target {
  /** As the template has it. */
  readonly settings: Json;
  input(event: LocalEvent, now: number): string;
  group(event: LocalEvent): string | undefined;
}

function compileTarget(settings: Json, rule: Resource): Target {
  if (!settings.Arn) throw new TypeError('a target has no ARN');
  const group = settings.SqsParameters?.MessageGroupId;
  return {
    settings,
    input: compileInput(settings, rule),
    group: group?.startsWith('$.') ? compilePath(group) : () => group,
  };
}

export class Rule {
  readonly bus: string;
  readonly targets: Target[];
  readonly pattern: string | undefined;
  readonly matches: (event: LocalEvent) => boolean;
  readonly nextFiring: ((after: number) => number) | undefined;
  enabled: boolean;

  constructor(
    readonly resource: Resource,
    now: number,
  ) {
    const { EventBusName, EventPattern, ScheduleExpression, State, Targets } = resource.properties;
    this.bus = busName(EventBusName);
    this.enabled = State !== 'DISABLED';
    this.targets = asList(Targets).map((target) => compileTarget(target, resource));
    this.pattern = typeof EventPattern === 'object' ? JSON.stringify(EventPattern) : EventPattern;
    if (this.pattern && this.pattern.length > MAX_PATTERN_CHARACTERS) {
      throw new Error(`its pattern has ${this.pattern.length} characters, and the limit is ${MAX_PATTERN_CHARACTERS}`);
    }
    this.matches = this.pattern ? compilePattern(JSON.parse(this.pattern)) : () => false;
    if (ScheduleExpression && this.bus !== 'default') throw new Error('a schedule works only on the default bus');
    this.nextFiring = ScheduleExpression ? compileSchedule(ScheduleExpression, now) : undefined;
  }

  /** The dimensions of the rule's metrics. */
  get dimensions(): Record<string, string> {
    return { ...(this.bus !== 'default' && { EventBusName: this.bus }), RuleName: this.resource.name };
  }
}
