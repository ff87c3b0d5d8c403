import { once } from '../base/once.js';
import { budgetOf, type Connection, createLink, isNamed, type LinkOptions, request } from '../base/requests.js';
import { againOrThrow, retry } from '../base/retry.js';
import { NO_DEADLINE, type System } from '../base/time.js';
import { download } from './download.js';

const TIMEOUT_MS = 25_000;
const DOWNLOAD_MS = 120_000;
const CONFLICT_ATTEMPTS = 4;

export interface ListedObject {
  readonly key: string;
  readonly bytes: number;
  readonly writtenAt: number;
}

export interface FetchedObject {
  readonly body: Uint8Array;
  readonly etag: string;
  /** A lifecycle rule will delete it. */
  readonly expires?: boolean;
}

/** One S3 bucket, as the archive and erasure use it. */
export interface Bucket {
  readonly name: string;
  /** In key order, a page at a time. */
  list(prefix: string, after?: string): AsyncGenerator<ListedObject[]>;
  /** The prefixes that go on from `prefix` to the next slash, in order. */
  folders(prefix: string): Promise<string[]>;
  /** Nothing if there is no such object. */
  get(key: string): Promise<FetchedObject | undefined>;
  /** Nothing if there is no such object. */
  writtenAt(key: string): Promise<number | undefined>;
  /** Creates the object, or with `replaces` overwrites the one of that ETag. False if the key holds anything else. */
  put(key: string, body: Uint8Array, replaces?: string): Promise<boolean>;
  delete(key: string): Promise<void>;
}

function ifMissing(error: unknown): undefined {
  if (isNamed(error, 'NoSuchKey') || isNamed(error, 'NotFound')) return undefined;
  throw error;
}

/** Gives buckets by name, over one client that is loaded on first use. */
export function createBuckets(options: LinkOptions, system: System): (name: string) => Bucket {
  const load = once(async () => {
    const s3 = await import('./bucket-client.js');
    const link = createLink((config) => new s3.S3Client(config), { timeoutMs: TIMEOUT_MS, ...options }, system);
    return { s3, connection: { link, deadline: NO_DEADLINE } satisfies Connection };
  });

  async function* pages(input: { Bucket: string; Prefix: string; StartAfter?: string; Delimiter?: string }) {
    const { s3, connection } = await load();
    let token: string | undefined;
    do {
      const page = await request(connection, new s3.ListObjectsV2Command({ ...input, ContinuationToken: token }));
      yield page;
      token = page.NextContinuationToken;
    } while (token);
  }

  return (Bucket) => ({
    name: Bucket,
    async *list(Prefix, StartAfter) {
      for await (const { Contents = [] } of pages({ Bucket, Prefix, StartAfter })) {
        yield Contents.map(({ Key = '', Size = 0, LastModified }) => ({
          key: Key,
          bytes: Size,
          writtenAt: Number(LastModified),
        }));
      }
    },
    async folders(Prefix) {
      const found: string[] = [];
      for await (const { CommonPrefixes = [] } of pages({ Bucket, Prefix, Delimiter: '/' })) {
        found.push(...CommonPrefixes.map((folder) => folder.Prefix ?? ''));
      }
      return found;
    },
    async get(Key) {
      const { s3, connection } = await load();
      const get = () => request(connection, new s3.GetObjectCommand({ Bucket, Key }));
      const object = await download(connection, DOWNLOAD_MS, get).catch(ifMissing);
      return object && { body: object.body, etag: object.answer.ETag ?? '', expires: !!object.answer.Expiration };
    },
    async writtenAt(Key) {
      const { s3, connection } = await load();
      const head = await request(connection, new s3.HeadObjectCommand({ Bucket, Key })).catch(ifMissing);
      return head && Number(head.LastModified);
    },
    async put(Key, Body, replaces) {
      const { s3, connection } = await load();
      const condition = replaces === undefined ? { IfNoneMatch: '*' } : { IfMatch: replaces };
      const ContentType = Key.endsWith('.json') ? 'application/json' : 'application/gzip';
      const input = { Bucket, Key, Body, ContentType, ...condition };
      return retry<boolean>(budgetOf(connection, CONFLICT_ATTEMPTS), async () => {
        try {
          await request(connection, new s3.PutObjectCommand(input));
          return true;
        } catch (error) {
          // Another write of the key was under way, and may yet fail.
          if (isNamed(error, 'ConditionalRequestConflict')) return againOrThrow(error);
          if (isNamed(error, 'PreconditionFailed') || isNamed(error, 'NoSuchKey')) return false;
          throw error;
        }
      });
    },
    async delete(Key) {
      const { s3, connection } = await load();
      await request(connection, new s3.DeleteObjectCommand({ Bucket, Key }));
    },
  });
}
