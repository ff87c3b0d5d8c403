import { Fingerprints } from '../../archive/fingerprints.js';
import { isRecord } from '../../base/checks.js';
import { isoTime, NO_DEADLINE } from '../../base/time.js';
import { PAYLOAD_PREFIX } from '../../deployment/settings.js';
import { type Envelope, parseJson } from '../../events/envelope.js';
import { redactedFrom } from '../../events/erased.js';
import { jsonOf } from '../../store/inbox/envelopes.js';
import { STALE_WRITES_END_MS } from '../../store/outbox/holding.js';
import type { Bucket } from '../../transport/bucket.js';
import { checkHash, payloadRef } from '../../transport/objects.js';
import type { ChangeRun } from '../change/change-run.js';
import { say } from '../session/advice.js';
import type { Outbox } from '../session/session.js';
import { erasedCopy } from './copies.js';
import { inParallel } from './pace.js';

/** A key with no folder is of release 1.1, under which events with equal payloads shared an object. */
const OWN_PAYLOAD = new RegExp(`^s3://([^/]+)/(${PAYLOAD_PREFIX}([0-9a-f]{32}/)?[0-9a-f]{64}\\.json)$`);
/** What is left of a large payload moves into its envelope, if it is no larger than this. */
const INLINE_BYTES = 65_536;

const FOREIGN = say('payload-foreign', 'is not in the payload bucket of an outbox in view, so delete it yourself');
const SHARED = say('payload-shared', 'is kept, since an event that is not erased has the same payload');

interface Location {
  readonly outbox: Outbox;
  readonly bucket: Bucket;
  readonly key: string;
  readonly mayBeShared: boolean;
}

/** The large payloads that an erasure meets. They are deleted last, once no copy of their events refers to them. */
export class Payloads {
  readonly #needed = new Fingerprints();
  /** Whether an event that this run names had it, and not only one that an earlier run erased. */
  readonly #released = new Map<string, boolean>();

  constructor(private readonly run: ChangeRun) {}

  keep({ dataRef }: Envelope): void {
    if (dataRef && this.#locate(dataRef.uri)?.mayBeShared) this.#needed.add(dataRef.uri);
  }

  /** A copy that is not `changing` has been erased before, and any object that it refers to is what was left. */
  release({ dataRef, erasedPayload, redacted, erased }: Envelope, changing: boolean, named: boolean): void {
    for (const uri of [changing && dataRef?.uri, (redacted || erased) && erasedPayload]) {
      if (typeof uri === 'string') this.#released.set(uri, named || this.#released.get(uri) === true);
    }
  }

  /** The event without its personal fields. Nothing if they cannot be told from the rest, which must then go too. */
  async redact(envelope: Envelope): Promise<Envelope | undefined> {
    const { dataRef, data } = envelope;
    if (!dataRef) return isRecord(data) && jsonOf(envelope) ? redactedFrom(envelope) : undefined;
    const location = this.#locate(dataRef.uri);
    if (!location) return undefined;
    const object = this.run.dryRun ? undefined : await location.bucket.get(location.key);
    // Another erasure may have deleted it, and what that left of the event must not be erased too.
    if (!object) return { ...envelope, redacted: true };
    let whole: unknown;
    try {
      checkHash(object.body, dataRef);
      whole = parseJson(new TextDecoder().decode(object.body), 'dataRef');
    } catch {
      return undefined;
    }
    const left = redactedFrom(envelope, whole);
    const json = isRecord(whole) ? jsonOf(left.data) : undefined;
    if (json === undefined) return undefined;
    if (Buffer.byteLength(json) <= INLINE_BYTES) return left;
    // Under a key of its own even if no field was there to remove, since the other is deleted.
    const own = payloadRef(location.bucket.name, { ...envelope, source: `redacted ${envelope.source}` }, json);
    await this.run.write(location.outbox, () => this.run.session.objects.put(own.uri, json, NO_DEADLINE), 0);
    return { ...left, data: undefined, dataRef: own };
  }

  /** A lifecycle rule counts from an object's last write, so a rewritten archive object would outlive these. */
  async renew(envelopes: readonly Envelope[]): Promise<void> {
    await inParallel(this.run, envelopes, async ({ dataRef }) => {
      const location = dataRef && !this.#released.has(dataRef.uri) && this.#locate(dataRef.uri);
      if (!location || this.run.dryRun) return;
      const { outbox, bucket, key } = location;
      const object = await bucket.get(key);
      // Conditional, or it could put back what another erasure has just deleted.
      if (object?.expires) await this.run.write(outbox, () => bucket.put(key, object.body, object.etag), 0);
    });
  }

  async deleteReleased(): Promise<void> {
    await inParallel(this.run, [...this.#released], ([uri, named]) => this.#delete(uri, named));
  }

  #locate(uri: string): Location | undefined {
    const { outboxes, bucket } = this.run.session;
    const [, name, key = '', folder] = OWN_PAYLOAD.exec(uri) ?? [];
    const outbox = name && outboxes.find(({ payloadBucket }) => payloadBucket === name);
    return outbox ? { outbox, bucket: bucket(name), key, mayBeShared: !folder } : undefined;
  }

  async #delete(uri: string, named: boolean): Promise<void> {
    const { run } = this;
    const kept = named ? 'refused' : 'unchanged';
    const location = this.#locate(uri);
    if (!location) return run.note(kept, undefined, uri, FOREIGN);
    const { outbox, bucket, key, mayBeShared } = location;
    const writtenAt = await bucket.writtenAt(key);
    if (writtenAt === undefined) return;
    if (mayBeShared && this.#needed.has(uri)) return run.note(kept, outbox, uri, SHARED);
    // A producer stores the object before it commits, so an event that the scan did not see may need it.
    if (mayBeShared && writtenAt + STALE_WRITES_END_MS > run.stamp.at) {
      const until = isoTime(writtenAt + STALE_WRITES_END_MS);
      const fact = `is kept, since a producer of release 1.1 may be committing the same payload. Run this again after ${until}`;
      return run.note('refused', outbox, uri, say({ code: 'erase-too-soon', writer: 'producer', until }, fact));
    }
    // With no wait for its turn, in which such a producer could store it again.
    await run.write(outbox, () => bucket.delete(key), 0);
    run.note('changed', outbox, uri, erasedCopy('payload'));
  }
}
