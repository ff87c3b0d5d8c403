import { REDACTED, type Stage } from '../../events/erased.js';
import { type Statement, say } from '../session/advice.js';

const COPIES = {
  table: "from the outbox's table",
  archive: 'from the archive',
  failure: 'from its failure',
  held: 'where it is held',
  effect: "from its effect's result",
  receipt: 'from the result that transact stored',
  schedule: 'from its recurring schedule',
  payload: 'from S3',
};

/** A place where the package keeps an event's data. */
export type Copy = keyof typeof COPIES;

export function erasedCopy(copy: Copy, stage?: Stage): Statement {
  const redacted = stage === REDACTED;
  const schedule = copy !== 'schedule' ? '' : redacted ? ', which goes on' : ', which is ended';
  if (redacted) return say({ code: 'erased', copy, redacted }, `personal fields erased ${COPIES[copy]}${schedule}`);
  return say({ code: 'erased', copy }, `erased ${COPIES[copy]}${schedule}`);
}
