import { createHash, randomUUID } from 'node:crypto';
import type { Deployment, Resource } from '../cloudformation/deployment.js';
import type { Courier } from '../courier.js';
import { compilePattern } from '../events/pattern.js';
import type { Permission } from '../iam.js';
import type { Context, Deployed, Request, Service } from '../service.js';
import { asList, isObject, isTrue, type Json, parsed, ServiceError, tryParse, unsupportedAction } from '../wire.js';

const MAX_BYTES = 262_144;
const MAX_BATCH_ENTRIES = 10;

interface Subscription {
  /** The subscription, or its topic if it is declared there. */
  readonly resource: Resource;
  readonly settings: Json;
  accepts(message: Json): boolean;
}

const invalidParameter = (problem: string): ServiceError =>
  new ServiceError('InvalidParameter', `Invalid parameter: ${problem}`);

const mapValues = (object: Json, change: (value: Json) => Json): Json =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

const hasMembers = (value: Json): boolean => isObject(value) && Object.keys(value).length > 0;

/** What a filter policy sees of an attribute. */
function filterValue({ DataType, StringValue }: Json): Json {
  return DataType === 'Number' || DataType === 'String.Array' ? tryParse(StringValue) : StringValue;
}

function subscription(resource: Resource, settings: Json): Subscription {
  const policy = parsed(settings.FilterPolicy) ?? {};
  if (!hasMembers(policy)) return { resource, settings, accepts: () => true };
  const pattern = compilePattern(policy);
  // Not even `exists: false` matches a message with no attributes, or a body that is not JSON.
  const matches = (value: Json): boolean => hasMembers(value) && pattern(value);
  const subject = ({ Message, MessageAttributes = {} }: Json): Json =>
    settings.FilterPolicyScope === 'MessageBody' ? tryParse(Message) : mapValues(MessageAttributes, filterValue);
  return { resource, settings, accepts: (message) => matches(subject(message)) };
}

function sizeOf({ Message = '', MessageAttributes = {} }: Json): number {
  const attributes = Object.entries<Json>(MessageAttributes).flatMap(([name, value]) => [
    name,
    ...Object.values(value),
  ]);
  return Buffer.byteLength(Message + attributes.join(''));
}

/** Topics, and their deliveries to queues and functions. fauxqs's own deliver to no function, and check no policy. */
export class SnsService implements Service, Deployed {
  #subscriptions: Subscription[] = [];

  constructor(
    private readonly context: Context,
    private readonly courier: Courier,
  ) {}

  prepare(deployment: Deployment): () => void {
    const subscriptions = [
      ...deployment.build('AWS::SNS::Subscription', (resource) => {
        const { TopicArn } = resource.properties;
        if (!deployment.runsAt(TopicArn)) throw deployment.lacks('topic', TopicArn);
        return subscription(resource, resource.properties);
      }),
      ...deployment
        .ofType('AWS::SNS::Topic')
        .flatMap((topic) =>
          asList<Json>(topic.properties.Subscription).map((own) =>
            subscription(topic, { ...own, TopicArn: topic.arn }),
          ),
        ),
    ];
    for (const { resource, settings } of subscriptions) deployment.noteTarget(resource, settings.Endpoint);
    return () => {
      this.#subscriptions = subscriptions;
    };
  }

  permissions({ input }: Request): Permission[] {
    return [{ action: 'sns:Publish', resource: input.TopicArn ?? input.TargetArn ?? '*' }];
  }

  async call({ action, input }: Pick<Request, 'action' | 'input'>): Promise<Json> {
    if (action !== 'Publish' && action !== 'PublishBatch') throw unsupportedAction('SNS', action);
    const topic = this.context.deployment.runsAt(input.TopicArn ?? input.TargetArn);
    if (topic?.type !== 'AWS::SNS::Topic') throw new ServiceError('NotFound', 'Topic does not exist', 404);
    if (action === 'Publish') return this.#publish(topic, input);

    const entries = asList<Json>(input.PublishBatchRequestEntries);
    const refuse = (name: string, problem: string): ServiceError =>
      new ServiceError(name, `The batch request ${problem}.`);
    if (entries.length === 0) throw refuse('EmptyBatchRequest', 'has no entries');
    if (entries.length > MAX_BATCH_ENTRIES) throw refuse('TooManyEntriesInBatchRequest', 'has more than 10 entries');
    if (new Set(entries.map(({ Id }) => Id)).size < entries.length)
      throw refuse('BatchEntryIdsNotDistinct', 'repeats an id');
    if (entries.reduce((total, entry) => total + sizeOf(entry), 0) > MAX_BYTES)
      throw refuse('BatchRequestTooLong', 'is too long');
    const results = entries.map(({ Id, ...message }) => {
      try {
        return { Id, ...this.#publish(topic, message) };
      } catch (error) {
        if (!(error instanceof ServiceError)) throw error;
        return { Id, Code: error.name, Message: error.message, SenderFault: true };
      }
    });
    return { Successful: results.filter(({ Code }) => !Code), Failed: results.filter(({ Code }) => Code) };
  }

  #publish(topic: Resource, input: Json): Json {
    const { FifoTopic, ContentBasedDeduplication } = topic.properties;
    const message = { ...input, MessageId: randomUUID(), Timestamp: new Date(this.context.clock.now()).toISOString() };
    if (!message.Message) throw invalidParameter('Empty message');
    if (sizeOf(message) > MAX_BYTES) throw invalidParameter('Message too long');
    const byProtocol = message.MessageStructure === 'json' ? tryParse(message.Message) : { default: message.Message };
    if (!isObject(byProtocol) || !byProtocol.default) throw invalidParameter('Message Structure - No default entry');
    if (isTrue(FifoTopic)) {
      if (isTrue(ContentBasedDeduplication))
        message.MessageDeduplicationId ??= createHash('sha256').update(message.Message).digest('hex');
      const missing = ['MessageGroupId', 'MessageDeduplicationId'].find((name) => !message[name]);
      if (missing) throw invalidParameter(`The ${missing} parameter is required for this FIFO topic`);
    }
    for (const each of this.#subscriptions) {
      const own = { ...message, Message: byProtocol[each.settings.Protocol] ?? byProtocol.default };
      if (each.settings.TopicArn === topic.arn && each.accepts(own))
        this.context.activity.background(this.#deliver(topic, each, own));
    }
    return { MessageId: message.MessageId };
  }

  /** A delivery that fails is not tried again: it goes to the subscription's DLQ, if there is one. */
  async #deliver(topic: Resource, { resource, settings }: Subscription, message: Json): Promise<void> {
    const { MessageId, Subject, Message, Timestamp, MessageAttributes, MessageGroupId, MessageDeduplicationId } =
      message;
    const attributes = mapValues(MessageAttributes ?? {}, (value) => ({
      Type: value.DataType,
      Value: value.StringValue ?? value.BinaryValue,
    }));
    // The signature and the URLs lead nowhere, but parsers of notifications require them.
    const signed = { SignatureVersion: '1', Signature: '' };
    const url = `${this.context.endpoint}/`;
    const notice = { Type: 'Notification', MessageId, TopicArn: topic.arn, Subject, Message, Timestamp, ...signed };
    const Sns = {
      ...notice,
      Subject: Subject ?? null,
      SigningCertUrl: url,
      UnsubscribeUrl: url,
      MessageAttributes: attributes,
    };
    const toOthers = {
      ...notice,
      SigningCertURL: url,
      UnsubscribeURL: url,
      MessageAttributes: MessageAttributes && attributes,
    };
    const toFunction = {
      Records: [{ EventSource: 'aws:sns', EventVersion: '1.0', EventSubscriptionArn: resource.arn, Sns }],
    };
    const raw = isTrue(settings.RawMessageDelivery);
    const wrapped = settings.Protocol === 'lambda' ? toFunction : toOthers;
    const send = async (to: string): Promise<ServiceError | undefined> =>
      this.courier.send({
        from: topic,
        to,
        body: raw ? Message : JSON.stringify(wrapped),
        options: {
          MessageGroupId,
          MessageDeduplicationId: String(to).endsWith('.fifo') ? MessageDeduplicationId : undefined,
          MessageAttributes: raw ? MessageAttributes : undefined,
        },
      });

    const failure = await send(settings.Endpoint);
    const metric = failure ? 'NumberOfNotificationsFailed' : 'NumberOfNotificationsDelivered';
    this.context.metrics.put('AWS/SNS', metric, { TopicName: topic.name }, 1);
    const deadLetterQueue = parsed(settings.RedrivePolicy)?.deadLetterTargetArn;
    if (failure && deadLetterQueue) await send(deadLetterQueue);
  }
}
