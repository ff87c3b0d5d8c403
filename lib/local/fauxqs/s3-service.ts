import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { deletedBy } from '../cloudformation/removal.js';
import type { Permission } from '../iam.js';
import type { Context, Deployed, HttpRequest, HttpResponse, Request, Service } from '../service.js';
import { ServiceError, unsupportedAction } from '../wire.js';
import type { Buckets } from './buckets.js';
import type { BucketNotifications } from './notifications.js';
import type { Remote } from './thread.js';

/** The supported actions, with the permission that each needs. */
const PERMISSIONS: Record<string, string> = {
  ListBuckets: 'ListAllMyBuckets',
  CreateBucket: 'CreateBucket',
  DeleteBucket: 'DeleteBucket',
  HeadBucket: 'ListBucket',
  ListObjects: 'ListBucket',
  ListObjectsV2: 'ListBucket',
  GetObject: 'GetObject',
  HeadObject: 'GetObject',
  PutObject: 'PutObject',
  CopyObject: 'PutObject',
  DeleteObject: 'DeleteObject',
  DeleteObjects: 'DeleteObject',
  CreateMultipartUpload: 'PutObject',
  UploadPart: 'PutObject',
  CompleteMultipartUpload: 'PutObject',
  AbortMultipartUpload: 'AbortMultipartUpload',
};

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

function keysIn({ body }: HttpRequest): string[] {
  const escaped =
    Buffer.from(body)
      .toString()
      .match(/(?<=<Key>)[^<]*/g) ?? [];
  return escaped.map((key) => key.replace(/&(\w+);/g, (whole, name) => ENTITIES[name] ?? whole));
}

export class S3Service implements Service, Deployed {
  #declared: Resource[] = [];

  constructor(
    private readonly context: Context,
    private readonly buckets: Remote<Buckets>,
    private readonly notifications: BucketNotifications,
  ) {}

  prepare(deployment: Deployment): () => void {
    // A bucket that the stacks import exists if they listen to it.
    const imported = deployment.ofType('Custom::S3BucketNotifications').map(({ properties }) => properties.BucketName);
    const declared = deployment.ofType('AWS::S3::Bucket');
    const names = [...declared.map(({ name }) => name), ...imported];
    return () => {
      const deleted = deletedBy(declared, this.#declared).map(({ name }) => name);
      this.#declared = declared;
      this.context.activity.background(this.buckets.declare(names, deleted));
    };
  }

  /** Writes an object on behalf of a service. */
  async put(bucket: string, key: string, text: string): Promise<void> {
    this.notifications.announce('PutObject', await this.buckets.put(bucket, key, text));
  }

  permissions({ action, input, http }: Request): Permission[] {
    const keys = action === 'DeleteObjects' ? keysIn(http as HttpRequest) : [input.Key];
    const own = keys.map((key) => ({
      action: `s3:${PERMISSIONS[action]}`,
      resource: `arn:aws:s3:::${input.Bucket ?? '*'}${key ? `/${key}` : ''}`,
    }));
    const source = input.CopySource ? [{ action: 's3:GetObject', resource: `arn:aws:s3:::${input.CopySource}` }] : [];
    return PERMISSIONS[action] ? [...own, ...source] : [];
  }

  async call({ action, input, http, caller }: Request): Promise<HttpResponse> {
    if (!PERMISSIONS[action]) throw unsupportedAction('S3', action);
    const { changes, ...response } = await this.buckets.request(http as HttpRequest, input);
    this.notifications.announce(action, changes);
    if (response.status < 400) return response;
    // S3 says that a key is missing only to a caller who may list the bucket.
    if (response.status === 404 && PERMISSIONS[action] === 'GetObject') {
      caller?.authorize({ action: 's3:ListBucket', resource: `arn:aws:s3:::${input.Bucket}` }, 's3');
    }
    const body = Buffer.from(response.body).toString();
    const field = (name: string): string | undefined => new RegExp(`<${name}>(.*?)</`).exec(body)?.[1];
    const name = field('Code') ?? (response.status === 404 ? 'NotFound' : 'InvalidRequest');
    throw new ServiceError(name, field('Message') ?? body, response.status);
  }
}
