import { overLimit } from '../base/checks.js';
import { errorName, isOutboxError, OutboxError } from '../base/errors.js';
import { sha256 } from '../base/hash.js';
import { once } from '../base/once.js';
import { createLink, type LinkOptions, request } from '../base/requests.js';
import type { Deadline, System } from '../base/time.js';
import { PAYLOAD_PREFIX } from '../deployment/settings.js';
import type { ArtifactRef, Envelope } from '../events/envelope.js';
import { checkReference, invalid } from '../events/fields.js';
import { download } from './download.js';

const TIMEOUT_MS = 10_000;
const DOWNLOAD_MS = 60_000;

export interface Objects {
  put(uri: string, json: string, deadline: Deadline): Promise<void>;
  /** The object's content, which has the reference's hash. */
  read(ref: ArtifactRef, maxBytes: number, deadline: Deadline): Promise<Buffer>;
}

/** Where an event's large payload goes. No other event has that key, so erasing one cannot take another's. */
export function payloadRef(
  bucket: string,
  { source, eventId }: Pick<Envelope, 'source' | 'eventId'>,
  json: string,
): NonNullable<Envelope['dataRef']> {
  const owner = sha256(JSON.stringify([source, eventId])).slice(0, 32);
  const hash = sha256(json);
  return { uri: `s3://${bucket}/${PAYLOAD_PREFIX}${owner}/${hash}.json`, sha256: hash, bytes: Buffer.byteLength(json) };
}

function locate(uri: string): { Bucket: string; Key: string } {
  const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.+)$/.exec(uri) ?? [];
  if (!Bucket || !Key) throw invalid('uri', 'must look like s3://bucket/key.');
  return { Bucket, Key };
}

export function checkHash(content: Uint8Array, ref: ArtifactRef): void {
  if (sha256(content) === ref.sha256.toLowerCase()) return;
  const message = `${ref.uri} no longer has the hash that the event records. Restore the object, or discard the event.`;
  throw new OutboxError('HASH_MISMATCH', message);
}

function failed(verb: string, uri: string, fix: string): (cause: unknown) => never {
  return (cause) => {
    throw new OutboxError('REQUEST_FAILED', `Could not ${verb} ${uri} (${errorName(cause)}). ${fix}`, { cause });
  };
}

/** S3's client is loaded on first use, since most functions never need it. */
export function createObjects(options: LinkOptions, system: System): Objects {
  const load = once(async () => {
    const s3 = await import('./s3-client.js');
    return { s3, link: createLink((config) => new s3.S3Client(config), { timeoutMs: TIMEOUT_MS, ...options }, system) };
  });
  return {
    async put(uri, json, deadline) {
      const { s3, link } = await load();
      const command = new s3.PutObjectCommand({ ...locate(uri), Body: json, ContentType: 'application/json' });
      await request({ link, deadline }, command).catch(
        failed('store', uri, 'Nothing was committed. Check that this function may write to the payload bucket.'),
      );
    },
    async read(ref, maxBytes, deadline) {
      checkReference(ref, 'artifact');
      const { s3, link } = await load();
      const unreadable = failed('read', ref.uri, 'Check that it exists, and that this function may read it.');
      const location = locate(ref.uri);
      const connection = { link, deadline };
      const { body: content } = await download(connection, DOWNLOAD_MS, async () => {
        const answer = await request(connection, new s3.GetObjectCommand(location));
        const { Body, ContentLength = 0 } = answer;
        if (ContentLength <= maxBytes) return answer;
        (Body as { destroy?(): void } | undefined)?.destroy?.();
        throw overLimit(ref.uri, ContentLength, maxBytes, 'bytes', 'Stream it with an S3 client of your own.');
      }).catch((error) => (isOutboxError(error, 'LIMIT_EXCEEDED') ? Promise.reject(error) : unreadable(error)));
      checkHash(content, ref);
      return Buffer.from(content.buffer, content.byteOffset, content.byteLength);
    },
  };
}
