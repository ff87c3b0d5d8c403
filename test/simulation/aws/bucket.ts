import { type Json, ServiceError, unsupportedAction } from '../../../lib/local/wire.js';
import type { Service } from './network.js';

/** Small, so that every listing takes several. */
const PAGE_KEYS = 5;

/** S3, as far as payloads and the archive need it. Their keys differ, so one map holds both buckets. */
export class Bucket implements Service {
  readonly objects = new Map<string, { body: Buffer; ETag: string; LastModified: Date }>();
  #writes = 0;

  constructor(private readonly now: () => number = () => 0) {}

  call(action: string, input: Json): Json {
    if (action === 'PutObject') return this.#put(input);
    if (action === 'ListObjectsV2') return this.#list(input);
    if (action === 'DeleteObject') return { deleted: this.objects.delete(input.Key) };
    if (action !== 'GetObject' && action !== 'HeadObject') throw unsupportedAction('S3', action);
    const object = this.objects.get(input.Key);
    if (!object) throw new ServiceError('NoSuchKey', 'The specified key does not exist.', 404);
    const { body, ...about } = object;
    return { ...about, ContentLength: body.length, Body: { transformToByteArray: async () => body } };
  }

  #put({ Key, Body, IfMatch, IfNoneMatch }: Json): Json {
    const stored = this.objects.get(Key);
    if ((IfNoneMatch && stored) || (IfMatch && IfMatch !== stored?.ETag)) {
      throw new ServiceError('PreconditionFailed', 'A precondition did not hold.', 412);
    }
    this.objects.set(Key, { body: Buffer.from(Body), ETag: `${++this.#writes}`, LastModified: new Date(this.now()) });
    return {};
  }

  #list({ Prefix, StartAfter = '', ContinuationToken = StartAfter }: Json): Json {
    const keys = [...this.objects.keys()].filter((key) => key.startsWith(Prefix) && key > ContinuationToken).sort();
    return {
      Contents: keys.slice(0, PAGE_KEYS).map((Key) => ({ Key, Size: this.objects.get(Key)?.body.length })),
      NextContinuationToken: keys.length > PAGE_KEYS ? keys[PAGE_KEYS - 1] : undefined,
    };
  }
}
