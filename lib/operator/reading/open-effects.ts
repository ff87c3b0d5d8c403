import { SECOND } from '../../base/time.js';
import { joinKey } from '../../store/dynamo/keys.js';
import type { Identity } from '../../store/inspection.js';
import type { Consumer } from '../session/session.js';
import type { EffectRecord } from './describe.js';
import { openEffects } from './inbox-items.js';

/** A reading is kept for this many times as long as it took, so that reading again is a small part of any run. */
const TRUST_FACTOR = 10;

/** A consumer's running and unknown effects by event. An effect's key does not follow from its event alone. */
export class OpenEffects {
  #byEvent?: Promise<Map<string, EffectRecord>>;
  #trustedUntil = -Infinity;

  constructor(private readonly consumer: Consumer) {}

  /** A running one, if the event has several. */
  async of({ source, eventId }: Identity): Promise<EffectRecord | undefined> {
    if (this.consumer.inbox.link.system.now() > this.#trustedUntil) this.#byEvent = this.#read();
    return (await this.#byEvent)?.get(joinKey(source, eventId));
  }

  async #read(): Promise<Map<string, EffectRecord>> {
    const { system } = this.consumer.inbox.link;
    const start = system.now();
    this.#trustedUntil = Infinity;
    const byEvent = new Map<string, EffectRecord>();
    for await (const effect of openEffects(this.consumer)) {
      const key = joinKey(effect.source ?? '', effect.eventId ?? '');
      if (byEvent.get(key)?.status !== 'running') byEvent.set(key, effect);
    }
    this.#trustedUntil = system.now() + Math.max(SECOND, TRUST_FACTOR * (system.now() - start));
    return byEvent;
  }
}
