import { isoTime } from '../../base/time.js';
import { DEFAULTS } from '../../deployment/settings.js';
import { splitKey } from '../../store/dynamo/keys.js';
import type { AttentionKind, Inbox } from '../../store/inbox/attention.js';
import { isRunning } from '../../store/inbox/effects.js';
import { isWaiting, markDiscarded } from '../../store/inbox/markers.js';
import { listClaims, readClaim, releaseClaim } from '../../store/inbox/queue-claims.js';
import { deleteHeld, unlistEffect } from '../../store/inbox/retirement.js';
import { markEnded } from '../../store/inbox/sagas.js';
import { saveRecord } from '../../store/inbox/subscriptions.js';
import {
  identityInMarkerKey,
  inspectFailure,
  inspectHeld,
  inspectOpenEffect,
  inspectSaga,
} from '../../store/inspection.js';
import { attentionListing, listKeys } from '../../store/listing.js';
import {
  CHANGE_KEYS,
  type ChangeOptions,
  type ChangeReport,
  ChangeRun,
  cannotRead,
  requireReason,
} from '../change/change-run.js';
import { type Absentee, absenteeOf, inboxTablesOf, SILENCE_MS } from '../reading/undeployed.js';
import { type Statement, say } from '../session/advice.js';
import { badArgument, checkText, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { mapAll } from '../session/pages.js';
import type { InboxTable, Session } from '../session/session.js';

/** Which subscription to give up for good. */
export interface RetireOptions extends Omit<ChangeOptions, 'reason'> {
  /** Its stored name: its `storedAs`, or else its name. */
  readonly subscription: string;
  /** An inbox's construct id, construct path or table name. Needed only where two know the name. */
  readonly inbox?: string;
  /** Why, for the audit log. A dry run needs none. */
  readonly reason?: string;
}

export const RETIRE_KEYS: Keys<RetireOptions> = [...CHANGE_KEYS, 'subscription', 'inbox'];

const KINDS = ['failure', 'waiting', 'held', 'effect', 'saga'] as const;
const CHANGED = say('changed-meanwhile', 'changed just now, so something still has it. Run this again');
const RETIRED = say('retired', 'retired. Its markers, cursors and effects stay, in case the name is used again');

/** One piece of unsettled work, and how to end it. */
interface Work {
  readonly id: string;
  readonly said: Statement;
  /** None if it must be left. */
  readonly end?: () => Promise<unknown>;
}

async function workAt(
  { stamp }: ChangeRun,
  { inbox, record, successor }: Absentee,
  kind: AttentionKind,
  pk: string,
): Promise<Work | undefined> {
  const retention = record?.retentions.at(-1)?.seconds ?? DEFAULTS.markerRetentionSeconds;
  const id = splitKey(pk)[2] ?? pk;
  if (kind === 'effect') {
    const { fields: effect, unreadable } = (await inspectOpenEffect(inbox, pk)) ?? {};
    if (!effect) return unreadable ? { id, said: cannotRead(unreadable) } : undefined;
    const { name, eventId } = effect;
    if (isRunning(effect, stamp.at))
      return { id, said: say({ code: 'effect-running', name }, `is running its effect ${name}. Wait for it to end`) };
    const fact = `the effect ${name} of ${eventId} stays unknown, and is no longer listed. Ask its provider`;
    return {
      id,
      said: say({ code: 'effect-unlisted', name, eventId }, fact),
      end: () => unlistEffect(inbox, effect, stamp),
    };
  }
  if (kind === 'saga') {
    const { fields: saga, unreadable } = (await inspectSaga(inbox, pk)) ?? {};
    if (saga?.status !== 'open') return unreadable ? { id, said: cannotRead(unreadable) } : undefined;
    const said = say('saga-ended', 'an open saga, ended with no compensation');
    return { id, said, end: () => markEnded(inbox, id, saga, stamp, retention) };
  }
  if (kind === 'held') {
    const held = await inspectHeld(inbox, pk);
    if (!held || held.newer) return held && { id: pk, said: cannotRead(held.unreadable) };
    const said = say({ code: 'dropped', state: 'held' }, 'a held event, dropped');
    return { id: held.envelope?.eventId ?? pk, said, end: () => deleteHeld(inbox, pk) };
  }
  const failure = await inspectFailure(inbox, pk);
  if (!failure || failure.newer) return failure && { id: failure.eventId, said: cannotRead(failure.unreadable) };
  const state = isWaiting(failure.fields) ? 'waiting' : 'failed';
  const event = failure.envelope ?? identityInMarkerKey(pk);
  async function end(): Promise<boolean> {
    // Its message may be in a queue that the new name now has, under which its effects would run again.
    if (successor) await markDiscarded(successor.inbox, event, stamp, retention);
    return markDiscarded(inbox, event, stamp, retention);
  }
  return { id: failure.eventId, said: say({ code: 'discarded', state }, `a ${state} event, discarded`), end };
}

function unsettledKeys(inbox: Inbox, kind: AttentionKind) {
  return listKeys(attentionListing(inbox, kind));
}

/** A subscription that release 1.1 last ran has no record and no claim, and shows only by its work. */
async function isKnown({ record, claims, inbox }: Absentee): Promise<boolean> {
  if (record || claims.length > 0) return true;
  return (await mapAll(KINDS, (kind) => unsettledKeys(inbox, kind).next())).some(({ done }) => !done);
}

function stillDeployed(name: string, fact: string, hint?: string): Error {
  return advisedError(
    'INVALID_ARGUMENT',
    say({ code: 'still-deployed', subscription: name }, `${fact} Nothing was changed.`, hint),
  );
}

async function find(session: Session, { subscription: name, inbox: wanted }: RetireOptions): Promise<Absentee> {
  const all = inboxTablesOf(session);
  const homes = all.filter(({ path, tableName }) =>
    [undefined, path, path.split('/').at(-1), tableName].includes(wanted),
  );
  if (wanted !== undefined && homes.length === 0)
    throw advisedError(
      'NOT_FOUND',
      say(
        'inbox-unknown',
        `There is no inbox named ${wanted}. These stacks have: ${all.map(({ label }) => label).join(', ') || 'none'}.`,
      ),
    );
  const deployedAt = ({ tableName }: InboxTable) =>
    session.consumers.find(
      (each) => each.inboxTableName === tableName && [each.subscription, each.name].includes(name),
    );
  const deployed = homes.map(deployedAt).find(Boolean);
  if (deployed)
    throw stillDeployed(name, `${name} is still deployed, as ${deployed.path}. Remove that consumer first.`);

  const candidates = await mapAll(homes, async (home) => {
    // The index may not yet have the claim that keeps a renamed consumer from working.
    const own = session.consumers.filter(({ inboxTableName }) => inboxTableName === home.tableName);
    const read = await mapAll(own, ({ queueUrl }) => readClaim(home.table, queueUrl));
    const claims = [
      ...(await listClaims(home.table)),
      ...read.flatMap((claim) => (claim && !claim.released ? claim : [])),
    ];
    const absentee = await absenteeOf(session, home, name, [
      ...new Map(claims.map((each) => [each.url, each])).values(),
    ]);
    return (await isKnown(absentee)) ? [absentee] : [];
  });
  const [found, other] = candidates.flat();
  if (!found)
    throw advisedError(
      'NOT_FOUND',
      say(
        { code: 'subscription-unknown', subscription: name },
        `No inbox of these stacks knows a subscription ${name}. Give its stored name, and the stack of its inbox.`,
      ),
    );
  if (other) throw badArgument(`${found.home.label} and ${other.home.label} both know ${name}. Name one as the inbox.`);
  if (found.isGone) return found;
  const fact = `${name} was seen at ${isoTime(found.seenAt)}, so it is still deployed in a stack that is not in view.`;
  throw stillDeployed(name, fact, `If it was removed just now, try again after ${isoTime(found.seenAt + SILENCE_MS)}.`);
}

export async function retire(session: Session, options: RetireOptions): Promise<ChangeReport> {
  const { subscription: name } = options;
  checkText('subscription', name);
  if (options.inbox !== undefined) checkText('inbox', options.inbox);
  const run = new ChangeRun(session, 'retire', options);
  if (!run.dryRun) requireReason(options);
  const absentee = await find(session, options);
  const { home, inbox, record, claims } = absentee;
  if (absentee.seenAt === 0) {
    const fact = `No 2.0 monitor has seen ${name}, so nothing shows whether it is still deployed in another stack, or wired by hand.`;
    run.omissions.add(home, say({ code: 'deployment-unknown', subscription: name }, fact), false);
  }
  let isClear = true;
  async function end(key: string, { id, said, end: write }: Work): Promise<void> {
    const isTaken = run.takes(home, key);
    const ended = isTaken && write !== undefined && (await run.write(home, write));
    if (isTaken) run.note(ended ? 'changed' : 'refused', home, id, ended || !write ? said : CHANGED, {});
    isClear &&= ended;
  }
  for (const kind of KINDS) {
    await run.each(unsettledKeys(inbox, kind), async ({ pk }) => {
      const work = await workAt(run, absentee, kind, pk);
      if (work) await end(pk, work);
    });
  }
  if (claims.length === 0 && (!record || record.retiredAt !== undefined)) return run.finish();
  // Last, since `status` finds what is left only by a claim.
  async function release(): Promise<boolean> {
    if (record && !(await saveRecord(inbox, { ...record, retiredAt: run.stamp.at }))) return false;
    return (await mapAll(claims, (claim) => releaseClaim(inbox, claim))).every(Boolean);
  }
  if (isClear && !run.interrupted) await end(name, { id: name, said: RETIRED, end: release });
  return run.finish();
}
