import { identityKey } from '../../archive/identities.js';
import type { Envelope } from '../../events/envelope.js';
import { ERASED, erasedFrom, INTACT, personalOf, type Stage, stageOf } from '../../events/erased.js';
import { TIMEOUT_SOURCE } from '../../events/saga-timeouts.js';
import type { Identity, Inspected } from '../../store/inspection.js';
import type { Change, ChangeRun } from '../change/change-run.js';
import { type Statement, say } from '../session/advice.js';
import { unreadableItem } from '../session/omissions.js';
import type { Place } from '../session/session.js';
import { inParallel } from './pace.js';
import { Payloads } from './payloads.js';
import { Requests } from './requests.js';
import type { Described, EraseOptions, Request, Selector } from './selector.js';
import { EarlierReads } from './timing.js';

const ALREADY_ERASED = say('already-erased', 'was already erased');

/** A copy of an event that the erasure names. */
export interface Taken<Copy> {
  readonly copy: Copy;
  /** What is to be left of the event. */
  readonly left: Envelope;
  /** The copy has more than that. */
  readonly isFuller: boolean;
}

/** One write of an erasure. It gives false if the item has changed since it was read. */
export interface Removal {
  readonly place: Place;
  /** Tells it from the others at its place, so that a later round does not report it again. */
  readonly key: string;
  readonly id: string;
  readonly said: Statement;
  readonly outcome?: Change['outcome'];
  write(): Promise<boolean>;
}

/** What one erasure has found so far. Every copy of every event is shown to it, in each round. */
export class Erasure {
  readonly payloads: Payloads;
  readonly requests: Requests;
  readonly earlierReads: EarlierReads;
  /** Since this was last cleared it has written something, or met a new event, whose other traces it may have passed. */
  stirred = false;
  /** Of the events that it has met. Effects, receipts and sagas name an event by its id alone. */
  readonly #stages = new Map<string, Stage>();
  /** Whether a request names it. Any other was erased earlier, and may be anyone's. */
  readonly #ids = new Map<string, boolean>();
  readonly #reported = new Set<string>();
  /** The items that changed between its reading and its writing. */
  readonly #overtaken = new Set<string>();

  constructor(
    readonly run: ChangeRun,
    readonly selector: Selector,
    private readonly options: Pick<EraseOptions, 'whole' | 'onWait'>,
  ) {
    this.payloads = new Payloads(run);
    this.requests = new Requests(run, selector.requests);
    this.earlierReads = new EarlierReads(run, options.onWait);
  }

  hasMet(eventId: string): boolean {
    return this.#ids.has(eventId);
  }

  hasNamed(eventId: string): boolean {
    return this.#ids.get(eventId) === true;
  }

  /** How much of the event goes, if only its identity is known. */
  stageOf(place: Place, identity: Identity): Stage {
    return this.#stages.get(identityKey(identity)) ?? (this.naming(place, identity).length > 0 ? ERASED : INTACT);
  }

  naming(place: Place, described: Described): Request[] {
    const requests = this.selector.naming(described);
    this.requests.match(place, requests);
    return requests;
  }

  /** Those of the copies that it names, each with what is to be left of it. */
  async take<Copy extends { readonly envelope?: Envelope }>(
    place: Place,
    copies: Iterable<Copy>,
  ): Promise<Taken<Copy>[]> {
    const named: { copy: Copy; envelope: Envelope; requests: Request[] }[] = [];
    for (const copy of copies) {
      const { envelope } = copy;
      // A timeout holds only its saga's key, and must still run.
      if (!envelope || envelope.source === TIMEOUT_SOURCE) continue;
      const requests = this.naming(place, envelope);
      const halfDone = this.requests.resumes && stageOf(envelope) === ERASED;
      if (requests.length > 0 || halfDone) named.push({ copy, envelope, requests });
      else this.payloads.keep(envelope);
    }
    const taken = await inParallel(this.run, named, async ({ copy, envelope, requests }) => {
      const left = await this.#leftOf(envelope);
      const isFuller = left !== envelope;
      if (isFuller) await this.requests.begin(requests);
      this.payloads.release(envelope, isFuller, requests.length > 0);
      const key = identityKey(envelope);
      if (!this.#stages.has(key)) {
        if (!isFuller && requests.length > 0) this.run.note('unchanged', place, envelope.eventId, ALREADY_ERASED);
        this.stirred = true;
        this.#stages.set(key, stageOf(left));
      }
      this.#ids.set(envelope.eventId, requests.length > 0 || this.hasNamed(envelope.eventId));
      return { copy, left, isFuller };
    });
    return taken.filter((each) => each !== undefined);
  }

  async remove({ place, key, id, said, outcome = 'changed', write }: Removal): Promise<void> {
    if (!this.run.dryRun) this.stirred = true;
    if (await this.run.write(place, write)) this.noteOnce(outcome, place, key, id, said);
    else this.#overtaken.add(`${place.path} ${key}`);
  }

  /** For an item with nothing left to erase. If another run got to it first, the report would not name it at all. */
  foundErased(place: Place, key: string, id: string): void {
    if (this.#overtaken.has(`${place.path} ${key}`)) this.noteOnce('unchanged', place, key, id, ALREADY_ERASED);
  }

  noteOnce(outcome: Change['outcome'], place: Place, key: string, id: string, said: Statement): void {
    if (this.#isFirst(place, key)) this.run.note(outcome, place, id, said);
  }

  /** It could be anyone's. */
  skip(place: Place, { pk, unreadable = '' }: Inspected<unknown>): void {
    if (this.#isFirst(place, pk)) this.run.omissions.add(place, unreadableItem(pk, unreadable));
  }

  #isFirst(place: Place, key: string): boolean {
    const before = this.#reported.size;
    return this.#reported.add(`${place.path} ${key}`).size > before;
  }

  /** The very envelope, if nothing more of it is to go. */
  async #leftOf(envelope: Envelope): Promise<Envelope> {
    const stage = stageOf(envelope);
    if (stage === ERASED) return envelope;
    if (this.options.whole || !personalOf(envelope)) return erasedFrom(envelope);
    return stage === INTACT ? ((await this.payloads.redact(envelope)) ?? erasedFrom(envelope)) : envelope;
  }
}
