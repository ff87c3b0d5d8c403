import { Fingerprints } from '../../archive/fingerprints.js';
import { PAYLOAD_PREFIX } from '../../deployment/settings.js';
import type { Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import type { ChangeRun } from '../change/change-run.js';
import { say } from '../session/advice.js';
import type { Outbox } from '../session/session.js';
import { erasedCopy } from './copies.js';
import { holdingMs, tooSoon } from './timing.js';

const OWN_PAYLOAD = new RegExp(`^s3://([^/]+)/(${PAYLOAD_PREFIX}[0-9a-f]{64}\\.json)$`);

/**
 * The large payloads that an erasure meets. One is stored under its hash, so events with equal payloads share it, and
 * it can be deleted only once every event has been seen.
 */
export class Payloads {
  readonly #needed = new Fingerprints();
  /** Whether an event that this run names had it, and not only one that an earlier run erased. */
  readonly #released = new Map<string, boolean>();
  readonly #owners = new Map<string, Outbox>();

  constructor(private readonly run: ChangeRun) {
    for (const outbox of run.session.outboxes) if (outbox.payloadBucket) this.#owners.set(outbox.payloadBucket, outbox);
  }

  keep({ dataRef }: Envelope): void {
    if (dataRef) this.#needed.add(dataRef.uri);
  }

  release(envelope: Envelope, named: boolean): void {
    const uri = isErased(envelope) ? envelope.erasedPayload : envelope.dataRef?.uri;
    if (typeof uri === 'string') this.#released.set(uri, named || this.#released.get(uri) === true);
  }

  deleteReleased(): Promise<void> {
    return this.run.each([[...this.#released]], ([uri, named]) => this.#delete(uri, named));
  }

  async #delete(uri: string, named: boolean): Promise<void> {
    const { run } = this;
    const left = named ? 'refused' : 'unchanged';
    const [, name = '', key = ''] = OWN_PAYLOAD.exec(uri) ?? [];
    const outbox = this.#owners.get(name);
    // Events that are not in view may share it.
    if (!outbox)
      return run.note(
        left,
        undefined,
        uri,
        say('payload-foreign', 'is not in the payload bucket of an outbox in view, so delete it yourself'),
      );
    const bucket = run.session.bucket(name);
    const writtenAt = await bucket.writtenAt(key);
    if (writtenAt === undefined) return;
    if (this.#needed.has(uri))
      return run.note(
        left,
        outbox,
        uri,
        say('payload-shared', 'is kept, since an event that is not erased has the same payload'),
      );
    // A producer stores the object before it commits, so an event that the scan did not see may need it.
    const until = writtenAt + holdingMs(outbox);
    if (until > run.stamp.at) {
      return run.note('refused', outbox, uri, tooSoon('producer', until));
    }
    // With no wait for its turn, in which a producer could store it again.
    await run.write(outbox, () => bucket.delete(key), 0);
    run.note('changed', outbox, uri, erasedCopy('payload'));
  }
}
