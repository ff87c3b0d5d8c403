import type { Courier } from '../courier.js';
import { isDenial } from '../iam.js';
import type { Context } from '../service.js';
import type { LocalEvent } from '../types.js';
import { ServiceError } from '../wire.js';
import { textOf } from './event-text.js';
import type { Rule, Target } from './rule.js';

export interface Delivery {
  readonly rule: Rule;
  readonly target: Target;
  readonly event: LocalEvent;
  readonly traceHeader: string | undefined;
  /** Puts the event on another bus, and says whether that one runs here. */
  forward(busArn: string): boolean;
}

/** A schedule's event, also on a bus that it was forwarded to. */
const isTick = (event: LocalEvent): boolean =>
  event.source === 'aws.events' && event['detail-type'] === 'Scheduled Event';

function errorCode(error: ServiceError): string {
  if (isDenial(error)) return 'NO_PERMISSIONS';
  if (error.name === 'INVALID_JSON') return error.name;
  if (/DoesNotExist|NotFound/.test(error.name)) return 'NO_RESOURCE';
  return /Throttl|TooMany/.test(error.name) ? 'THROTTLING' : 'ERROR_FROM_TARGET';
}

async function send({ clock }: Context, courier: Courier, delivery: Delivery): Promise<ServiceError | undefined> {
  const { rule, target, event, traceHeader, forward } = delivery;
  const { Arn: to, RoleArn: roleArn } = target.settings;
  try {
    if (to.includes(':event-bus/')) {
      courier.caller(rule.resource, roleArn).authorize({ action: 'events:PutEvents', resource: to }, 'events');
      if (forward(to)) return undefined;
    }
    const options = { MessageGroupId: target.group(event) };
    return await courier.send({
      from: rule.resource,
      to,
      roleArn,
      traceHeader,
      schedule: isTick(event) ? `${rule.resource.arn} ${target.settings.Id}` : undefined,
      options,
      body: target.input(event, clock.now()),
    });
  } catch (error) {
    if (error instanceof ServiceError) return courier.report(rule.resource, to, error);
    throw error;
  }
}

/** Takes an event to one target of a rule, or else to that target's DLQ. A failure is not retried. */
export async function deliver(context: Context, courier: Courier, delivery: Delivery): Promise<void> {
  const { rule, target, event } = delivery;
  const count = (metric: string): void => context.metrics.put('AWS/Events', metric, rule.dimensions, 1);
  const failure = await send(context, courier, delivery);
  if (failure) count('FailedInvocations');

  const to = target.settings.DeadLetterConfig?.Arn;
  if (failure && to) {
    const attributes = {
      RULE_ARN: rule.resource.arn,
      TARGET_ARN: target.settings.Arn,
      ERROR_CODE: errorCode(failure),
      ERROR_MESSAGE: failure.message,
    };
    const MessageAttributes = Object.fromEntries(
      Object.entries(attributes).map(([name, StringValue]) => [name, { DataType: 'String', StringValue }]),
    );
    const refusal = await courier.send({
      from: rule.resource,
      to,
      body: textOf(event),
      options: { MessageAttributes },
    });
    count(refusal ? 'InvocationsFailedToBeSentToDlq' : 'InvocationsSentToDlq');
  }
  count('Invocations');
}
