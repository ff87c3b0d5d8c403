import { chunk } from '../../base/batches.js';
import { putRequest, readRequests } from '../../store/erasure.js';
import type { ChangeRun } from '../change/change-run.js';
import { say } from '../session/advice.js';
import { logOf, type Place } from '../session/session.js';
import { inParallel } from './pace.js';
import type { Request } from './selector.js';

const READ_AT_ONCE = 1000;

/** What became of each request, in this run and in earlier ones. Each has its record where it first matched. */
export class Requests {
  readonly #earlier = new Map<Request, { readonly place: Place; readonly finished: boolean }>();
  readonly #matched = new Map<Request, Place>();
  readonly #begun = new Map<Request, Promise<unknown>>();
  /**
   * An earlier run had some of its metadata. That may have been cut short, or missed an inbox, or a restore may have undone
   * a part. Its events have lost their metadata, so any erased one may be among them.
   */
  resumes = false;

  constructor(
    private readonly run: ChangeRun,
    private readonly requests: readonly Request[],
  ) {}

  /** `places` has one for each table. */
  async read(places: readonly Place[]): Promise<void> {
    for (const place of places) {
      for (const part of chunk(this.requests, READ_AT_ONCE)) {
        const keys = part.map(({ key }) => key);
        const found = await readRequests(logOf(place).table, keys);
        for (const request of part.filter(({ key }) => found.has(key))) {
          const finished = found.get(request.key) === true;
          if (this.#earlier.get(request)?.finished !== false) this.#earlier.set(request, { place, finished });
          if (request.kind === 'metadata') this.resumes = true;
        }
      }
    }
  }

  match(place: Place, requests: readonly Request[]): void {
    for (const request of requests) {
      if (!this.#matched.has(request)) this.#matched.set(request, this.#earlier.get(request)?.place ?? place);
    }
  }

  /** Call it before a copy loses the metadata by which it was found. */
  async begin(requests: readonly Request[]): Promise<void> {
    for (const request of requests.filter(({ kind }) => kind === 'metadata')) {
      if (!this.#begun.has(request)) this.#begun.set(request, this.#record(request, false));
      await this.#begun.get(request);
    }
  }

  /** Records the requests as done, and reports those that matched nothing. */
  async finish(): Promise<void> {
    await inParallel(this.run, this.requests, async (request) => {
      const earlier = this.#earlier.get(request);
      const matched = this.#matched.has(request);
      if (this.#begun.has(request) || (earlier ? !earlier.finished : matched)) await this.#record(request, true);
      if (matched) return;
      if (earlier) return this.run.note('unchanged', undefined, request.name, ERASED_EARLIER);
      this.run.note('refused', undefined, request.name, NO_MATCH);
    });
  }

  #record(request: Request, finished: boolean): Promise<unknown> {
    const place = this.#matched.get(request) ?? (this.#earlier.get(request)?.place as Place);
    return this.run.write(place, () => putRequest(logOf(place).table, request.key, finished), 0);
  }
}

const ERASED_EARLIER = say('erased-earlier', 'was erased by an earlier run');
const NO_MATCH = say(
  'nothing-to-erase',
  'matches nothing that is kept, and no earlier run erased it. Check its spelling, and that every stack is named',
);
