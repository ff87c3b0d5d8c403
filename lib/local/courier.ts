import type { Resource } from './cloudformation/deployment.js';
import { queueUrl } from './fauxqs/sqs-service.js';
import type { Gateway } from './gateway.js';
import { accessDenied, isDenial } from './iam.js';
import type { Caller, Context } from './service.js';
import { type Json, ServiceError } from './wire.js';

export interface Message {
  /** The rule, topic or bucket that sends it. */
  readonly from: Resource;
  /** The target's ARN. */
  readonly to: string;
  readonly body: string;
  /** The role that it is sent under. Without one, the target's own policy must let the sender in. */
  readonly roleArn?: string;
  readonly traceHeader?: string;
  readonly schedule?: Caller['schedule'];
  /** Further members of the request to a queue or a topic. */
  readonly options?: Json;
}

/** Takes what rules, topics and buckets send to its target, under IAM and faults. */
export class Courier {
  constructor(
    private readonly context: Context,
    private readonly gateway: Gateway,
  ) {}

  /** Returns the target's refusal, if any. What goes to a target that does not run is kept for `deliveries`. */
  async send({ from, to, body, roleArn, traceHeader, schedule, options }: Message): Promise<ServiceError | undefined> {
    const { deployment, endpoint, journal, clock } = this.context;
    const trace = traceHeader && { AWSTraceHeader: { DataType: 'String', StringValue: traceHeader } };
    const requests: Record<string, [action: string, input: Json]> = {
      sqs: [
        'SendMessage',
        { QueueUrl: queueUrl(endpoint, to), MessageBody: body, MessageSystemAttributes: trace, ...options },
      ],
      sns: ['Publish', { TopicArn: to, Message: body, ...options }],
      lambda: ['Invoke', { FunctionName: to, InvocationType: 'Event', Payload: body, TraceHeader: traceHeader }],
    };
    const service = to.split(':')[2] ?? '';
    const [action, input] = (deployment.runsAt(to) && requests[service]) || [];
    if (!action) {
      const target = deployment.byArn(to)?.path ?? to;
      journal.deliveries.add({ source: from.path, target, body, timestamp: clock.now() });
      return undefined;
    }
    try {
      await this.gateway.handle({ service, action, input, caller: this.caller(from, roleArn, schedule) });
      return undefined;
    } catch (error) {
      if (!(error instanceof ServiceError)) throw error;
      return this.report(from, to, error);
    }
  }

  /** AWS tells only a metric of a delivery that failed, and nobody looks at that while they work on a stack. */
  report({ path }: Resource, to: string, error: ServiceError): ServiceError {
    const { deployment, journal, clock } = this.context;
    const target = deployment.byArn(to)?.path ?? to;
    const text = isDenial(error) ? error.message : `It could not deliver to ${target}. ${error.name}: ${error.message}`;
    journal.errors.add({ path, text, timestamp: clock.now() });
    return error;
  }

  caller(from: Resource, roleArn: string | undefined, schedule?: string): Caller {
    const name = from.arn.split(':')[2] as string;
    return {
      name,
      schedule,
      park: () => this.context.activity.park(),
      authorize: (permission, service) => {
        const { iam } = this.context.deployment;
        const allowed = roleArn
          ? iam.roleAllows(roleArn, permission)
          : iam.resourceAllows({ service: name, arn: from.arn, account: from.stack.account }, permission);
        if (!allowed) throw accessDenied(from.path, permission, service);
      },
    };
  }
}
