import { type Statement, say } from '../session/advice.js';

const COPIES = {
  table: "from the outbox's table",
  archive: 'from the archive',
  failure: 'from its failure',
  held: 'where it is held',
  effect: "from its effect's result",
  payload: 'from S3',
};

/** A place where the package keeps an event's data. */
export type Copy = keyof typeof COPIES;

export function erasedCopy(copy: Copy): Statement {
  return say({ code: 'erased', copy }, `erased ${COPIES[copy]}`);
}
