import { randomUUID } from 'node:crypto';
import { isoTime } from '../base/time.js';
import type { Change, Operator } from '../operator/index.js';
import type { Check } from '../operator/look/doctor.js';
import { faultOf, Refusal } from './faults.js';
import { CHANGES, type ChangeName, type Job, type JobRequest, type Letters } from './protocol.js';

const MAX_RUNNING = 16;
const MAX_KEPT = 100;
const MAX_LETTERS = 100;

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };
type OpenJob = Mutable<Omit<Job, 'progress'>> & { readonly progress: Mutable<Job['progress']> };

/** A dry run counts too: like a look at dead letters it receives them, which hides them from others. */
export function mayChange({ operation, options }: JobRequest): boolean {
  if (operation === 'verify') return Boolean(options.repair);
  if (operation === 'doctor') return options.heartbeat !== false;
  return operation !== 'failureGroups';
}

/** Whether it belongs in the terminal's log, and in the page's list of what is running. */
export function isChange({ operation, options }: JobRequest): boolean {
  return !options.dryRun && (CHANGES.includes(operation as ChangeName) || Boolean(options.repair));
}

async function firstLetters(operator: Operator, scope: object, signal: AbortSignal): Promise<Letters> {
  const entries = [];
  for await (const letter of operator.list('dead-letters', scope)) {
    if (entries.length === MAX_LETTERS || signal.aborted) return { entries, more: true };
    entries.push(letter);
  }
  return { entries, more: false };
}

/** The ids that each discard's dry run would change. They are too many to send to the page. */
const countedIds = new WeakMap<Job, string[]>();

function perform(operator: Operator, job: OpenJob, options: object, signal: AbortSignal): Promise<Job['result']> {
  const { operation, progress } = job;
  if (operation === 'discard' && job.options.dryRun) countedIds.set(job, []);
  const onChange = ({ outcome, id }: Change): void => {
    progress[outcome]++;
    if (outcome === 'changed') countedIds.get(job)?.push(id);
  };
  // The audit log names whoever started the server, whatever a request says.
  const changing = { ...options, actor: undefined, signal, onChange };
  switch (operation) {
    case 'deadLetters':
      return firstLetters(operator, options, signal);
    case 'failureGroups':
      return operator.failureGroups({ ...options, signal, onProgress: (result) => Object.assign(job, { result }) });
    case 'doctor': {
      const checks: Check[] = [];
      job.result = { ok: false, checks, omissions: [] };
      return operator.doctor({ ...options, onCheck: (check) => checks.push(check) });
    }
    case 'verify':
      return operator.verify({ ...changing, onProgress: (checked) => Object.assign(progress, { checked }) });
    default:
      // The operator checks the options, as it does for a caller in JavaScript.
      return operator[operation](changing as never);
  }
}

/** The operations that are running, and the latest that have ended. */
export class Jobs {
  readonly #jobs = new Map<string, OpenJob>();
  readonly #running = new Map<OpenJob, { readonly stop: AbortController; readonly ended: Promise<void> }>();

  constructor(
    private readonly operator: () => Operator,
    private readonly now: () => number,
    /** Called when a job starts, and when it ends. */
    private readonly onUpdate: (job: Job) => void,
  ) {}

  start(request: JobRequest): Job {
    if (this.#running.size >= MAX_RUNNING) {
      throw new Refusal(429, 'BUSY', `${MAX_RUNNING} operations are running. Wait for one to end, or stop one.`);
    }
    const options = this.#optionsOf(request);
    const progress = { changed: 0, unchanged: 0, refused: 0, checked: 0 };
    const job: OpenJob = { ...request, id: randomUUID(), startedAt: isoTime(this.now()), state: 'running', progress };
    const stop = new AbortController();
    this.#jobs.set(job.id, job);
    this.onUpdate(job);
    const ended = perform(this.operator(), job, options, stop.signal)
      .then(
        (result) => Object.assign(job, { state: 'done', result }),
        (error) => Object.assign(job, { state: 'failed', fault: faultOf(error) }),
      )
      .then(() => this.#end(job));
    this.#running.set(job, { stop, ended });
    return job;
  }

  find(id: string): Job {
    const job = this.#jobs.get(id);
    if (!job) throw new Refusal(404, 'NO_SUCH_JOB', 'The console no longer has that run. The audit log keeps changes.');
    return job;
  }

  /** The changes in progress are completed first. */
  stop(id: string): Job {
    const job = this.find(id) as OpenJob;
    this.#running.get(job)?.stop.abort();
    if (job.state === 'running') job.state = 'stopping';
    return job;
  }

  changesRunning(): Job[] {
    return [...this.#running.keys()].filter(isChange);
  }

  async stopAll(): Promise<void> {
    for (const { id } of this.#running.keys()) this.stop(id);
    await Promise.all([...this.#running.values()].map(({ ended }) => ended));
  }

  #optionsOf({ options, countedBy }: JobRequest): object {
    if (countedBy === undefined) return options;
    const dryRun = this.#jobs.get(countedBy);
    const ids = dryRun?.state === 'done' && countedIds.get(dryRun);
    if (!ids) throw new Refusal(404, 'NO_SUCH_JOB', 'The console no longer has that count. Cancel, and start again.');
    return { ...options, all: undefined, group: undefined, ids };
  }

  #end(job: OpenJob): void {
    this.#running.delete(job);
    // Moved to the end, so that a long run is not the first to be forgotten.
    this.#jobs.delete(job.id);
    this.#jobs.set(job.id, job);
    const oldest = [...this.#jobs.values()].find((each) => !this.#running.has(each));
    if (oldest && this.#jobs.size > MAX_KEPT) this.#jobs.delete(oldest.id);
    this.onUpdate(job);
  }
}
