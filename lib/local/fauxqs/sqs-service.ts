import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { deletedBy } from '../cloudformation/removal.js';
import type { Permission } from '../iam.js';
import type { Context, Deployed, Request, Service } from '../service.js';
import type { Json } from '../wire.js';
import type { Queues } from './queues.js';
import type { Remote } from './thread.js';

const ATTRIBUTES = [
  'ContentBasedDeduplication',
  'DelaySeconds',
  'FifoQueue',
  'KmsMasterKeyId',
  'MaximumMessageSize',
  'MessageRetentionPeriod',
  'ReceiveMessageWaitTimeSeconds',
  'RedrivePolicy',
  'VisibilityTimeout',
];

export function queueUrl(endpoint: string, arn: string): string {
  const [, , , , account, name] = arn.split(':');
  return `${endpoint}/${account}/${name}`;
}

export class SqsService implements Service, Deployed {
  #declared: Resource[] = [];

  constructor(
    private readonly context: Context,
    private readonly queues: Remote<Queues>,
    private readonly onChange: () => void,
  ) {}

  prepare(deployment: Deployment): () => void {
    const declared = deployment.ofType('AWS::SQS::Queue');
    const text = (value: Json): string => (typeof value === 'object' ? JSON.stringify(value) : String(value));
    const queues = declared.map(({ name, url, arn, properties }) => {
      const attributes = ATTRIBUTES.filter((key) => key in properties).map((key) => [key, text(properties[key])]);
      return { name, url: url as string, arn, attributes: Object.fromEntries(attributes) };
    });
    return () => {
      const deleted = deletedBy(declared, this.#declared).map(({ url }) => url as string);
      this.#declared = declared;
      this.context.activity.background(this.queues.declare(queues, deleted));
    };
  }

  permissions({ action, input }: Request): Permission[] {
    const name = input.QueueName ?? input.QueueUrl?.split('/').pop() ?? '*';
    const resource =
      input.SourceArn ??
      this.#declared.find((queue) => queue.name === name)?.arn ??
      `arn:aws:sqs:${this.context.region}:${this.context.account}:${name}`;
    const own = { action: `sqs:${action.replace(/Batch$/, '')}`, resource };
    if (action !== 'StartMessageMoveTask') return [own];
    const sources = this.#declared.filter(
      ({ properties }) => properties.RedrivePolicy?.deadLetterTargetArn === resource,
    );
    const destinations: string[] = input.DestinationArn ? [input.DestinationArn] : sources.map(({ arn }) => arn);
    return [
      own,
      ...['ReceiveMessage', 'DeleteMessage', 'GetQueueAttributes'].map((also) => ({ action: `sqs:${also}`, resource })),
      ...destinations.map((arn) => ({ action: 'sqs:SendMessage', resource: arn })),
    ];
  }

  async call({ action, input }: Pick<Request, 'action' | 'input'>): Promise<Json> {
    const output = await this.queues.call(action, input);
    if (/^(Send|Change|Start)/.test(action)) this.onChange();
    return output;
  }

  async sample(): Promise<void> {
    const { metrics } = this.context;
    for (const { name: QueueName, visible, notVisible, oldestSeconds } of await this.queues.gauges()) {
      metrics.put('AWS/SQS', 'ApproximateNumberOfMessagesVisible', { QueueName }, visible);
      metrics.put('AWS/SQS', 'ApproximateNumberOfMessagesNotVisible', { QueueName }, notVisible);
      metrics.put('AWS/SQS', 'ApproximateAgeOfOldestMessage', { QueueName }, oldestSeconds, 'Seconds');
    }
  }
}
