import { randomBytes } from 'node:crypto';
import type { Deployment, Resource } from '../cloudformation/deployment.js';
import type { Courier } from '../courier.js';
import type { EventsService } from '../events/service.js';
import type { Context, Deployed } from '../service.js';
import { asList, type Json } from '../wire.js';
import type { ObjectChange } from './buckets.js';

const CREATED_BY: Record<string, string> = {
  PutObject: 'Put',
  CopyObject: 'Copy',
  CompleteMultipartUpload: 'CompleteMultipartUpload',
};
const TARGET_LISTS = ['Lambda', 'LambdaFunction', 'Queue', 'Topic'].map((kind) => `${kind}Configurations`);

interface Target {
  readonly arn: string;
  readonly id: string;
  wants(eventName: string, key: string): boolean;
}

interface Settings {
  readonly bucket: Resource;
  readonly eventBridge: boolean;
  readonly targets: Target[];
}

/** As a form's value, but with its slashes. */
const encodeKey = (key: string): string =>
  new URLSearchParams({ key }).toString().slice('key='.length).replaceAll('%2F', '/');

/** A filter is written as keys are in notifications, so `a=1/` matches nothing. It need not encode `!'()`. */
function passes(key: string, { Name, Value }: Json): boolean {
  const wanted = String(Value).replace(/[!'()]/g, encodeKey);
  return Name.toLowerCase() === 'prefix' ? encodeKey(key).startsWith(wanted) : encodeKey(key).endsWith(wanted);
}

/** Reads either form: that of `AWS::S3::Bucket`, or that of S3's API, which the CDK's custom resource has. */
function readTarget(entry: Json, index: number): Target {
  const events = asList<string>(entry.Event ?? entry.Events).map((name) => name.replace(/^s3:|\*$/g, ''));
  const rules = asList<Json>(entry.Filter?.S3Key?.Rules ?? entry.Filter?.Key?.FilterRules);
  return {
    arn:
      entry.Function ??
      entry.LambdaFunctionArn ??
      entry.Queue ??
      entry.QueueArn ??
      entry.Topic ??
      entry.TopicArn ??
      entry,
    id: entry.Id ?? `notification-${index}`,
    wants: (eventName, key) =>
      events.some((wanted) => eventName.startsWith(wanted)) && rules.every((rule) => passes(key, rule)),
  };
}

/** Tells the default bus, and a bucket's queues, topics and functions, of the objects that come and go. */
export class BucketNotifications implements Deployed {
  #settings: Settings[] = [];
  #sequence = 0;

  constructor(
    private readonly context: Context,
    private readonly courier: Courier,
    private readonly events: EventsService,
  ) {}

  prepare(deployment: Deployment): () => void {
    const settings = deployment.ofType('AWS::S3::Bucket', 'Custom::S3BucketNotifications').map((resource) => {
      const { BucketName: name = resource.name, NotificationConfiguration: all = {} } = resource.properties;
      const arn = `arn:aws:s3:::${name}`;
      const bucket = deployment.byArn(arn) ?? { ...resource, name, arn };
      const targets = TARGET_LISTS.flatMap((list) => asList(all[list])).map(readTarget);
      for (const target of targets) deployment.noteTarget(bucket, target.arn);
      const bridge = all.EventBridgeConfiguration;
      return { bucket, targets, eventBridge: Boolean(bridge) && String(bridge.EventBridgeEnabled) !== 'false' };
    });
    return () => {
      this.#settings = settings;
    };
  }

  announce(action: string, changes: ObjectChange[]): void {
    for (const change of changes) {
      const all = this.#settings.filter(({ bucket }) => bucket.name === change.bucket);
      const sequencer = (++this.#sequence).toString(16).toUpperCase().padStart(18, '0');
      const bridged = all.find(({ eventBridge }) => eventBridge);
      if (bridged) this.#toBus(bridged.bucket, action, change, sequencer);
      const eventName = change.object ? `ObjectCreated:${CREATED_BY[action]}` : 'ObjectRemoved:Delete';
      for (const { bucket, targets } of all) {
        for (const target of targets) {
          if (target.wants(eventName, change.key)) this.#toTarget(bucket, target, eventName, change, sequencer);
        }
      }
    }
  }

  #toBus({ name, arn, stack }: Resource, action: string, { key, object }: ObjectChange, sequencer: string): void {
    this.events.emit({
      source: 'aws.s3',
      'detail-type': object ? 'Object Created' : 'Object Deleted',
      resources: [arn],
      detail: {
        version: '0',
        bucket: { name },
        object: { key, ...object, sequencer },
        'request-id': randomBytes(8).toString('hex').toUpperCase(),
        requester: stack.account,
        'source-ip-address': '127.0.0.1',
        ...(object ? { reason: action } : { reason: 'DeleteObject', 'deletion-type': 'Permanently Deleted' }),
      },
    });
  }

  #toTarget(
    bucket: Resource,
    target: Target,
    eventName: string,
    { key, object }: ObjectChange,
    sequencer: string,
  ): void {
    const { name, arn, stack } = bucket;
    const owner = { principalId: stack.account };
    const record = {
      eventVersion: '2.1',
      eventSource: 'aws:s3',
      awsRegion: stack.region,
      eventTime: new Date(this.context.clock.now()).toISOString(),
      eventName,
      userIdentity: owner,
      requestParameters: { sourceIPAddress: '127.0.0.1' },
      responseElements: { 'x-amz-request-id': sequencer, 'x-amz-id-2': sequencer },
      s3: {
        s3SchemaVersion: '1.0',
        configurationId: target.id,
        bucket: { name, ownerIdentity: owner, arn },
        object: { key: encodeKey(key), size: object?.size, eTag: object?.etag, sequencer },
      },
    };
    this.context.activity.background(
      this.courier.send({ from: bucket, to: target.arn, body: JSON.stringify({ Records: [record] }) }),
    );
  }
}
