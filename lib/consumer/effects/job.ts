import { OutboxError } from '../../base/errors.js';
import { isoTime, SECOND } from '../../base/time.js';
import { DeliveryError } from '../failure/setback.js';
import type { Effect, Job } from '../handler/handlers.js';
import { encodeResult } from './result.js';

const EVERY_SECONDS = 30;

/** How a job ended: with a result as JSON, or out of time. */
export type JobEnd = { readonly json?: string } | { readonly timedOutAfter: number };

/** The effect that starts a job. Its result is the job's id. */
export function startOf(job: Job<unknown, unknown>): Effect<unknown> {
  return {
    run: (key) => job.start(key),
    reconcile: job.reconcile?.bind(job),
    isDefiniteFailure: job.isDefiniteFailure?.bind(job),
    repeatWithinSeconds: job.repeatWithinSeconds,
    storedAs: job.storedAs,
  };
}

export function jobTimeout(name: string, { timeoutSeconds }: Job<unknown, unknown>): OutboxError {
  return new OutboxError(
    'JOB_TIMEOUT',
    `The job ${name} did not finish in ${timeoutSeconds} seconds. Catch this error, or raise timeoutSeconds and retry the event.`,
  );
}

/** Asks once how a job stands. While it runs, this throws the error that has its event wait. */
export async function pollJob(
  name: string,
  job: Job<unknown, unknown>,
  started: { readonly id: unknown; readonly at: number },
  now: () => number,
): Promise<JobEnd> {
  const { everySeconds = EVERY_SECONDS, timeoutSeconds } = job;
  const timesOutAt = started.at + timeoutSeconds * SECOND;
  // Judged before the poll, so that the last word is an answer that was asked for after the time was up.
  const isLast = now() >= timesOutAt;
  const timedOut = { timedOutAfter: timeoutSeconds };
  let answer: Awaited<ReturnType<typeof job.poll>>;
  try {
    answer = await job.poll(started.id);
  } catch (error) {
    // A provider that stays down must not keep the timeout from coming.
    if (isLast) return timedOut;
    throw error;
  }
  if (answer?.status === 'done') {
    const encoded = encodeResult(answer.result);
    if (!('why' in encoded)) return encoded;
    const message = `The job ${name} is done, but ${encoded.why}. Have poll return a reference to it, and retry the event.`;
    throw new OutboxError('LIMIT_EXCEEDED', message, encoded);
  }
  if (answer?.status !== 'running') {
    const message = `The poll of the job ${name} must return { status: 'done', result } or { status: 'running' }.`;
    throw new OutboxError('INVALID_ARGUMENT', message);
  }
  if (isLast) return timedOut;
  const afterSeconds = Math.min(everySeconds, Math.ceil((timesOutAt - now()) / SECOND));
  const message = `The job ${name} is running. It began at ${isoTime(started.at)}, and times out at ${isoTime(timesOutAt)}.`;
  throw new DeliveryError({ kind: 'asked', afterSeconds, expected: true }, 'JOB_RUNNING', message);
}
