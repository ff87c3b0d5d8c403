import { OutboxError } from '../base/errors.js';
import { checkName, invalid } from '../events/fields.js';
import { LIMITS } from '../events/limits.js';
import type { Action } from '../store/transaction.js';
import { type MarshallOptions, prepareWrite } from '../store/writes.js';
import { type Draft, type DraftContext, draftEvent } from './drafts.js';
import type { Changes } from './staging.js';
import { type Chain, chainsOf } from './versions.js';

/** Changes that have passed every check that needs no request. */
export interface Plan {
  readonly now: number;
  readonly writes: readonly Action[];
  readonly drafts: readonly Draft[];
  readonly cancel: readonly string[];
  readonly chains: readonly Chain[];
}

export interface PlanContext extends DraftContext {
  readonly marshallOptions?: MarshallOptions;
  /** How many actions the caller will add: a receipt, or a marker and what goes with it. */
  readonly ownActions: number;
}

function checkActionCount({ writes, events, cancel }: Changes, own: number): void {
  const total = writes.length + events.length + cancel.length + own;
  if (total <= LIMITS.transactionActions) return;
  throw new OutboxError(
    'LIMIT_EXCEEDED',
    `The commit has ${total} actions, and DynamoDB's limit is ${LIMITS.transactionActions}: ${writes.length} ` +
      `writes, ${events.length} events, ${cancel.length} cancellations, and ${own} for the receipt, heads or ` +
      'inbox. A commit is never split, so make it smaller.',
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

function distinctIds(cancel: readonly string[]): string[] {
  const ids = new Set<string>();
  for (const [index, eventId] of cancel.entries()) {
    checkName(eventId, `cancel[${index}]`, LIMITS.idBytes);
    // The commit is refused for their number.
    if (ids.add(eventId).size > LIMITS.transactionActions) return cancel as string[];
  }
  return [...ids];
}

export async function planChanges(changes: Changes, context: PlanContext): Promise<Plan> {
  for (const path of ['writes', 'events', 'cancel'] as const) {
    if (!Array.isArray(changes[path])) throw new OutboxError('INVALID_ARGUMENT', `${path} must be an array.`, { path });
  }
  const cancel = distinctIds(changes.cancel);
  // Before anything is validated, so that a commit of a million events is refused at once.
  if (changes.writes.length + changes.events.length + cancel.length > LIMITS.transactionActions) {
    checkActionCount({ ...changes, cancel }, context.ownActions);
  }
  const writes = Array.from(changes.writes, (write, index) => prepareWrite(write, index, context.marshallOptions));
  const drafts: Draft[] = [];
  for (const [index, event] of changes.events.entries()) drafts.push(await draftEvent(event, index, context));
  checkDistinct(drafts, cancel);
  const chains = chainsOf(drafts);
  checkActionCount({ ...changes, cancel }, context.ownActions + chains.length);
  return { now: context.now, writes, drafts, cancel, chains };
}
