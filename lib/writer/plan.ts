import { OutboxError } from '../base/errors.js';
import { invalid } from '../events/fields.js';
import { LIMITS } from '../events/limits.js';
import type { Action } from '../store/dynamo/transaction.js';
import type { SchedulePut } from '../store/outbox/schedule-puts.js';
import { prepareIncrements } from '../store/writes/increments.js';
import { type MarshallOptions, prepareWrite } from '../store/writes/writes.js';
import { type PlannedCancellations, planCancellations } from './cancellations.js';
import { type Draft, type DraftContext, draftEvent } from './drafts.js';
import { planSchedules } from './schedules.js';
import { CHANGES, type Changes } from './staging.js';
import { type Chain, chainsOf } from './versions.js';

/** Changes that have passed every check that needs no request. */
export interface Plan extends PlannedCancellations {
  readonly now: number;
  readonly writes: readonly Action[];
  /** One update for each item that is added to. */
  readonly increments: readonly Action[];
  readonly drafts: readonly Draft[];
  readonly chains: readonly Chain[];
  readonly schedules: readonly SchedulePut[];
}

export interface PlanContext extends DraftContext {
  readonly marshallOptions?: MarshallOptions;
  /** How many actions the caller will add: a receipt, or a marker and what goes with it. */
  readonly ownActions: number;
}

/** One that is due leaves a copy. Counting that always keeps a commit from failing only at some times of day. */
const ACTIONS_OF_SCHEDULE = 2;

function checkActionCount(writes: number, events: number, cancel: number, own: number): void {
  const total = writes + events + cancel + own;
  if (total <= LIMITS.transactionActions) return;
  throw new OutboxError(
    'LIMIT_EXCEEDED',
    `The commit has ${total} actions, and DynamoDB's limit is ${LIMITS.transactionActions}: ${writes} ` +
      `writes, ${events} events, ${cancel} cancellations, and ${own} for the receipt, heads, ` +
      'inbox and schedules, which take two each. A commit is never split, so make it smaller.',
  );
}

function checkDistinct(drafts: readonly Draft[], cancel: readonly string[]): void {
  const seen = new Set<string>();
  for (const [index, { header }] of drafts.entries()) {
    const identity = JSON.stringify([header.source, header.eventId]);
    if (seen.has(identity))
      throw invalid(`events[${index}].eventId`, 'is in this commit twice. Create each event anew.');
    if (cancel.includes(header.eventId))
      throw invalid(`events[${index}]`, 'is cancelled by its own commit. Leave it out.');
    seen.add(identity);
  }
}

export async function planChanges(changes: Changes, context: PlanContext): Promise<Plan> {
  for (const path of CHANGES) {
    const { [path]: list = [] } = changes;
    if (!Array.isArray(list)) throw new OutboxError('INVALID_ARGUMENT', `${path} must be an array.`, { path });
  }
  const { cancel, mustCancel } = planCancellations(changes.cancel);
  // Before anything is validated, so that a commit of a million events is refused at once.
  const forSchedules = ACTIONS_OF_SCHEDULE * (changes.schedules?.length ?? 0);
  if (changes.writes.length + changes.events.length + cancel.length + forSchedules > LIMITS.transactionActions) {
    checkActionCount(changes.writes.length, changes.events.length, cancel.length, context.ownActions + forSchedules);
  }
  const writes = Array.from(changes.writes, (write, index) => prepareWrite(write, index, context.marshallOptions));
  const increments = prepareIncrements(changes.increments ?? [], writes);
  const drafts: Draft[] = [];
  for (const [index, event] of changes.events.entries())
    drafts.push(await draftEvent(event, `events[${index}]`, context));
  checkDistinct(drafts, cancel);
  const chains = chainsOf(drafts);
  const schedules = forSchedules > 0 ? await planSchedules(changes.schedules ?? [], context) : [];
  const own = context.ownActions + chains.length + forSchedules;
  checkActionCount(writes.length + increments.length, drafts.length, cancel.length, own);
  return { now: context.now, writes, increments, drafts, cancel, mustCancel, chains, schedules };
}
