import type { HttpRequest, HttpResponse } from '../service.js';
import { type Json, ServiceError } from '../wire.js';
import type { Load } from './queues.js';

/** An object that was written, or deleted if it has no `object`. */
export interface ObjectChange {
  readonly bucket: string;
  readonly key: string;
  readonly object?: { readonly size: number; readonly etag: string };
}

/** fauxqs ignores the conditions of a write. `etag` is that of the stored object, if there is one. */
function checkConditions(
  { 'if-match': match, 'if-none-match': noneMatch }: HttpRequest['headers'],
  etag?: string,
): void {
  if (match && !etag) throw new ServiceError('NoSuchKey', 'The specified key does not exist.', 404);
  const differs = match && match.replaceAll('"', '') !== etag?.replaceAll('"', '');
  if (differs || (noneMatch === '*' && etag)) {
    throw new ServiceError('PreconditionFailed', 'At least one of the pre-conditions you specified did not hold', 412);
  }
}

/** fauxqs's S3. Its web framework is slow to load, so that waits for the first request. It never listens. */
export class Buckets {
  #app: Promise<Json> | undefined;
  /** Those of the request in progress. The thread takes one at a time. */
  readonly #changes: ObjectChange[] = [];

  private constructor(
    private readonly load: Load,
    private readonly store: Json,
  ) {
    const addMessage = ({ bucket, key, status }: Json): void => {
      if (status !== 'uploaded' && status !== 'deleted') return;
      const { contentLength: size, etag } = store.buckets.get(bucket).get(key);
      this.#changes.push({
        bucket,
        key,
        object: status === 'uploaded' ? { size, etag: etag.replaceAll('"', '') } : undefined,
      });
    };
    store.spy = { addMessage };
  }

  static async open(load: Load): Promise<Buckets> {
    const { S3Store } = await load('s3/s3Store.js');
    return new Buckets(load, new S3Store());
  }

  /** Makes the templates' buckets, and deletes those in `deleted`. One that exists keeps its objects. */
  declare(names: string[], deleted: string[] = []): void {
    for (const name of deleted) this.store.buckets.delete(name);
    for (const name of names) this.store.createBucket(name);
  }

  put(bucket: string, key: string, text: string): ObjectChange[] {
    this.store.putObject(bucket, key, Buffer.from(text));
    return this.#changes.splice(0);
  }

  async request(
    { method, url, headers, body }: HttpRequest,
    { Bucket, Key }: Json,
  ): Promise<HttpResponse & { changes: ObjectChange[] }> {
    this.#app ??= this.load('app.js').then(({ buildApp }) =>
      buildApp({ logger: false, stores: { s3Store: this.store } }),
    );
    const app = await this.#app;
    if (method === 'PUT') checkConditions(headers, this.store.buckets.get(Bucket)?.get(Key)?.etag);
    const { 'transfer-encoding': _chunked, expect: _continue, ...kept } = headers;
    const sent = method === 'PUT' || method === 'POST';
    const reply = await app.inject({
      method,
      url,
      headers: sent ? { 'content-type': 'application/octet-stream', ...kept, 'content-length': body.length } : kept,
      payload: sent ? Buffer.from(body) : undefined,
    });
    const { date: _date, connection: _connection, 'transfer-encoding': _encoding, ...replyHeaders } = reply.headers;
    return {
      status: reply.statusCode,
      headers: replyHeaders,
      body: reply.rawPayload,
      changes: this.#changes.splice(0),
    };
  }
}
