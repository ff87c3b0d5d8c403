import { randomUUID } from 'node:crypto';
import { isoTime } from '../base/time.js';
import type { Answer } from '../operator/change/change-run.js';
import type { Change, Finding, Operator } from '../operator/index.js';
import type { Check } from '../operator/look/doctor.js';
import { faultOf, Refusal } from './faults.js';
import { CHANGES, type ChangeName, type Job, type JobRequest, type Letters } from './protocol.js';

const MAX_RUNNING = 16;
const MAX_KEPT = 100;
const MAX_LETTERS = 100;
const MAX_FINDINGS_OF_GROUP = 20;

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

function groupFindings(job: OpenJob): (finding: Finding) => void {
  const groups = new Map<string, { count: number; first: [Finding, ...Finding[]] }>();
  return (finding) => {
    const key = `${finding.advice.code} ${finding.subscription}`;
    const group = groups.get(key);
    if (!group) job.findings = [...groups.set(key, { count: 1, first: [finding] }).values()];
    else if (group.count++ < MAX_FINDINGS_OF_GROUP) group.first.push(finding);
  };
}

/** An operation under way. A count hands it on to the job that confirms it. */
interface Performance {
  job: OpenJob;
  readonly stop: AbortController;
  /** Set while its count waits to be confirmed. */
  answer?: (answer: Answer | false) => void;
  ended?: Promise<void>;
}

function perform(operator: Operator, performance: Performance, asking: object): Promise<Job['result']> {
  const { job } = performance;
  const { operation, options } = job;
  const { signal } = performance.stop;
  const onChange = ({ outcome }: Change): void => void performance.job.progress[outcome]++;
  // The audit log names whoever started the server, whatever a request says.
  const changing = { ...options, actor: undefined, signal, onChange, onCount: onChange, ...asking };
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
      return operator.verify({
        ...changing,
        onFinding: groupFindings(job),
        onProgress: (checked) => Object.assign(performance.job.progress, { checked }),
      });
    default:
      // The operator checks the options, as it does for a caller in JavaScript.
      return operator[operation](changing as never);
  }
}

/** The operations that are running, and the latest that have ended. */
export class Jobs {
  readonly #jobs = new Map<string, OpenJob>();
  readonly #running = new Map<OpenJob, Performance>();
  readonly #counted = new Map<OpenJob, Performance>();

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
    const counted = this.#countOf(request);
    const progress = { changed: 0, unchanged: 0, refused: 0, checked: 0 };
    const job: OpenJob = { ...request, id: randomUUID(), startedAt: isoTime(this.now()), state: 'running', progress };
    if (counted) {
      const { changed, unchanged, refused } = counted.job.progress;
      job.total = changed + unchanged + refused;
    }
    this.#jobs.set(job.id, job);
    this.onUpdate(job);
    const performance = Object.assign(counted ?? { stop: new AbortController() }, { job }) as Performance;
    this.#running.set(job, performance);
    // The rest of its options are those that were counted.
    const { reason, ratePerSecond, force, allowEffects, allowEmits } = request.options;
    if (counted) counted.answer?.({ reason, ratePerSecond, force, allowEffects, allowEmits } as Answer);
    else performance.ended = this.#perform(performance);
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
    this.#decline(job);
    if (job.state === 'running') job.state = 'stopping';
    return job;
  }

  changesRunning(): Job[] {
    return [...this.#running.keys()].filter(isChange);
  }

  async stopAll(): Promise<void> {
    for (const { id } of [...this.#running.keys(), ...this.#counted.keys()]) this.stop(id);
    await Promise.all([...this.#running.values()].map(({ ended }) => ended));
  }

  async #perform(performance: Performance): Promise<void> {
    const { job } = performance;
    const confirm = (result: unknown) =>
      new Promise<Answer | false>((answer) => {
        this.#counted.set(job, Object.assign(performance, { answer }));
        this.#end(Object.assign(job, { state: 'done', result }));
        const [oldest] = this.#counted.keys();
        if (oldest && this.#counted.size > MAX_RUNNING) this.#decline(oldest);
      });
    // The operator keeps a dry run's count, so that another job can confirm just that.
    const counts = job.options.dryRun === true && isChange({ ...job, options: { ...job.options, dryRun: false } });
    const ending = await perform(this.operator(), performance, counts ? { dryRun: undefined, confirm } : {}).then(
      (result) => ({ state: 'done', result }),
      (error) => ({ state: 'failed', fault: faultOf(error) }),
    );
    if (this.#running.has(performance.job)) this.#end(Object.assign(performance.job, ending));
  }

  /** A count can be confirmed once. */
  #countOf({ operation, options, countedBy }: JobRequest): Performance | undefined {
    if (countedBy === undefined) return undefined;
    const count = [...this.#counted.values()].find(({ job }) => job.id === countedBy && job.operation === operation);
    if (!count) throw new Refusal(404, 'NO_SUCH_JOB', 'The console no longer has that count. Cancel, and start again.');
    if (options.dryRun) throw new Refusal(400, 'BAD_REQUEST', 'A dry run cannot confirm a count.');
    this.#counted.delete(count.job);
    return count;
  }

  #decline(job: OpenJob): void {
    this.#counted.get(job)?.answer?.(false);
    this.#counted.delete(job);
  }

  #end(job: OpenJob): void {
    this.#running.delete(job);
    if (isChange(job) && job.progress.changed > 0) for (const each of this.#jobs.values()) each.outdated = true;
    // Moved to the end, so that a long run is not the first to be forgotten.
    this.#jobs.delete(job.id);
    this.#jobs.set(job.id, job);
    const oldest = [...this.#jobs.values()].find((each) => !this.#running.has(each));
    if (oldest && this.#jobs.size > MAX_KEPT) this.#jobs.delete(oldest.id);
    this.onUpdate(job);
  }
}
