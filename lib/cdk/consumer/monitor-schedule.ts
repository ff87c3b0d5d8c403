import { Duration, Stack } from 'aws-cdk-lib';
import { EventBus, Rule, type RuleTargetInput, Schedule } from 'aws-cdk-lib/aws-events';
import { PolicyDocument, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { Route } from '../../deployment/outputs.js';
import { type MonitorSettings, versioned } from '../../deployment/settings.js';
import type { Requirement } from '../shared/requirements.js';

const INPUT_CHARACTERS = 8192;
/** The most that a name or a URL which only the deploy knows is taken to have. */
const TOKEN_CHARACTERS = 200;

/**
 * Runs an inbox's monitor each minute, once for each consumer. A schedule must be on the default bus, whose 300 rules
 * the whole account shares. So there is one, which ticks on a bus of its own, and each consumer has its rule there.
 */
export class MonitorSchedule {
  readonly tick: Route;
  readonly #bus: EventBus;
  /** A permission for each rule would fill the function's resource policy at about 45 consumers. */
  readonly #role: Role;

  constructor(
    inbox: Construct,
    private readonly monitor: IFunction,
  ) {
    // The CDK's own name would be the same in every copy of the stack.
    this.#bus = new EventBus(inbox, 'MonitorBus', { eventBusName: monitor.functionName });
    const { eventBusArn } = this.#bus;
    const statements = [
      new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [monitor.functionArn] }),
      new PolicyStatement({ actions: ['events:PutEvents'], resources: [eventBusArn] }),
    ];
    this.#role = new Role(inbox, 'ScheduleRole', {
      assumedBy: new ServicePrincipal('events.amazonaws.com'),
      inlinePolicies: { InvokeMonitor: new PolicyDocument({ statements }) },
    });
    const rule = new Rule(inbox, 'Schedule', { schedule: Schedule.rate(Duration.minutes(1)) });
    rule.addTarget({ bind: () => ({ arn: eventBusArn, role: this.#role }) });
    this.tick = { arn: rule.ruleArn, targetArn: eventBusArn };
  }

  /** Adds a consumer's run. Its `settings` are read at synthesis, so they may still be added to. */
  add(consumer: Construct, settings: MonitorSettings): { readonly rule: Rule; readonly route: Route } {
    const rule = new Rule(consumer, 'MonitorRule', { eventBus: this.#bus, eventPattern: { source: ['aws.events'] } });
    const input: RuleTargetInput = { bind: () => ({ input: Stack.of(consumer).toJsonString(versioned(settings)) }) };
    const arn = this.monitor.functionArn;
    // A run that is missed is not worth making up: the next is a minute away.
    rule.addTarget({ bind: () => ({ arn, input, role: this.#role, retryPolicy: { maximumEventAgeInSeconds: 60 } }) });
    return { rule, route: { arn: rule.ruleArn, targetArn: arn } };
  }
}

export function fitsInRule(settings: MonitorSettings): Requirement {
  const { length } = JSON.stringify(settings).replace(/\$\{Token\[.*?\]\}/g, '.'.repeat(TOKEN_CHARACTERS));
  return [
    length <= INPUT_CHARACTERS,
    `The monitor's settings may take ${length} characters, and a rule's input holds ${INPUT_CHARACTERS}. Split the subscription, or give it fewer outboxes.`,
  ];
}
