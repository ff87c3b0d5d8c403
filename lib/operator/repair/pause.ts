import { UpdateEventSourceMappingCommand } from '@aws-sdk/client-lambda';
import { request } from '../../base/requests.js';
import { SECOND } from '../../base/time.js';
import { CHANGE_KEYS, type ChangeOptions, type ChangeReport, ChangeRun } from '../change/change-run.js';
import { readMapping } from '../reading/mappings.js';
import { type Statement, say } from '../session/advice.js';
import { checkWait, type Keys } from '../session/arguments.js';
import { consumerNamed } from '../session/scope.js';
import type { Session } from '../session/session.js';
import { waitUntil } from '../session/wait-until.js';

const CHANGING_STATES = ['Enabling', 'Disabling', 'Updating', 'Creating'];
const DEFAULT_WAIT_SECONDS = 20;

/** Which consumer to pause or resume. */
export interface PauseOptions extends ChangeOptions {
  /** A subscription's name, or its consumer's construct path. */
  readonly subscription: string;
  /** How long to wait for Lambda to finish the change, from 0 to 3,600. After that it counts as refused. Default: 20. */
  readonly waitSeconds?: number;
}

export const PAUSE_KEYS: Keys<PauseOptions> = [...CHANGE_KEYS, 'subscription', 'waitSeconds'];

const PAUSING = {
  from: 'Enabled',
  through: 'Disabling',
  to: 'Disabled',
  done: say('paused', 'paused; events wait in the queue until it expires them'),
  already: say('already-paused', 'is already paused'),
} as const;
const RESUMING = {
  from: 'Disabled',
  through: 'Enabling',
  to: 'Enabled',
  done: say('resumed', 'resumed'),
  already: say('not-paused', 'is not paused'),
} as const;

const REQUESTED = say('change-requested', 'Lambda has taken the request, and has not finished yet');

function inBetween(state: string): Statement {
  const fact = `is still ${state}, so the change has not taken effect yet. Try again to wait longer`;
  return say({ code: 'mapping-in-between', state }, fact);
}

export async function setPolling(session: Session, options: PauseOptions, Enabled: boolean): Promise<ChangeReport> {
  const consumer = consumerNamed(session, options.subscription);
  const run = new ChangeRun(session, Enabled ? 'resume' : 'pause', options);
  const UUID = consumer.mappingId;
  const { waitSeconds = DEFAULT_WAIT_SECONDS } = options;
  checkWait('waitSeconds', waitSeconds, 0);
  const { from, through, to, done, already } = Enabled ? RESUMING : PAUSING;
  const waitEnd = run.stamp.at + (run.dryRun ? 0 : waitSeconds * SECOND);
  let state = '';
  const reach = (isReached: () => boolean) =>
    waitUntil(session, Math.max(0, waitEnd - session.system.now()) / SECOND, async () => {
      state = (await readMapping(session, consumer)).State;
      return isReached() || run.interrupted;
    });

  // Lambda goes on polling while a mapping is Disabling, and takes no other change until it has finished.
  await reach(() => !CHANGING_STATES.includes(state));
  if (!UUID) {
    run.note(
      'refused',
      consumer,
      consumer.label,
      say('worker-unpausable', 'is polled by a worker, and has no mapping to change; stop or start the worker itself'),
    );
  } else if (state === to) {
    run.note('unchanged', consumer, UUID, already);
  } else if (state !== from) {
    run.note(
      'refused',
      consumer,
      UUID,
      state === through
        ? inBetween(state)
        : say({ code: 'mapping-unchangeable', state }, `is ${state}, so Lambda cannot change it now`),
    );
  } else if (!run.interrupted) {
    await run.write(consumer, () => request(session.lambda(), new UpdateEventSourceMappingCommand({ UUID, Enabled })));
    if (!run.dryRun) await reach(() => state === to);
    const finished = run.dryRun || state === to;
    run.note('changed', consumer, UUID, finished ? done : REQUESTED);
    if (!finished) run.note('refused', consumer, UUID, inBetween(state));
  }
  return run.finish();
}
