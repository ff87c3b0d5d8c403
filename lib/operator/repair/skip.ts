import type { Envelope } from '../../events/envelope.js';
import { parseKept } from '../../events/message.js';
import { heldPlaces, readCursor, readHeld, type Stream, skipCursor } from '../../store/inbox/cursors.js';
import { CHANGE_KEYS, type ChangeOptions, type ChangeReport, ChangeRun, requireReason } from '../change/change-run.js';
import { deliver } from '../change/sending.js';
import { say } from '../session/advice.js';
import { badArgument, checkAggregate, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import type { AggregateId } from '../session/names.js';
import { consumerNamed } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';

/** Which gap in an aggregate's versions to pass. */
export interface SkipOptions extends ChangeOptions {
  /** The sequential subscription that waits. */
  readonly subscription: string;
  /** The aggregate whose events are held. */
  readonly aggregate: AggregateId;
  /** Needed only where two sources have held events of that aggregate. */
  readonly source?: string;
  /** The highest version to skip. By default, all that are missing before the first held event. */
  readonly toVersion?: number;
  /** Why, for the audit log. */
  readonly reason: string;
}

export const SKIP_KEYS: Keys<SkipOptions> = [...CHANGE_KEYS, 'subscription', 'aggregate', 'source', 'toVersion'];

interface HeldPlace {
  readonly stream: Stream;
  readonly previousVersion: number;
}

async function lowestHeld({ inbox }: Consumer, { aggregate, source }: SkipOptions): Promise<HeldPlace | undefined> {
  let lowest: HeldPlace | undefined;
  for await (const place of heldPlaces(inbox, aggregate)) {
    if (source !== undefined && place.stream.source !== source) continue;
    if (lowest && lowest.stream.source !== place.stream.source) {
      const among = [lowest.stream.source, place.stream.source];
      throw advisedError(
        'INVALID_ARGUMENT',
        say({ code: 'held-in-two-sources', among }, `Events of ${among.join(' and of ')} are held.`, 'Give --source.'),
      );
    }
    if (!lowest || place.previousVersion < lowest.previousVersion) lowest = place;
  }
  return lowest;
}

async function heldAt({ inbox }: Consumer, stream: Stream, previousVersion: number): Promise<Envelope | undefined> {
  const held = await readHeld(inbox, stream, previousVersion);
  return held && parseKept(held.envelope).envelope;
}

async function skipGap(run: ChangeRun, consumer: Consumer, options: SkipOptions): Promise<void> {
  const id = `${options.aggregate.type}/${options.aggregate.id}`;
  const lowest = await lowestHeld(consumer, options);
  if (!lowest) return run.note('unchanged', consumer, id, say('nothing-held', 'has no held events'));
  const { stream, previousVersion } = lowest;
  const cursor = await readCursor(consumer.inbox, stream);
  const at = cursor.version ?? -1;
  // The index may not yet list an event that is held right at the cursor.
  const next = previousVersion > at && at >= 0 ? await heldAt(consumer, stream, at) : undefined;
  const held = next ?? (await heldAt(consumer, stream, previousVersion));
  if (!held)
    return run.note(
      'refused',
      consumer,
      id,
      say('being-applied', 'is being applied just now. Look at what is held again'),
    );

  if (next || previousVersion <= at) {
    await run.write(consumer, () => deliver(run, consumer, held));
    return run.note(
      'changed',
      consumer,
      id,
      say(
        { code: 'no-gap', version: held.aggregate?.version },
        `version ${held.aggregate?.version} waits for no gap, so it was only sent to the queue again`,
      ),
    );
  }
  const target = Math.min(previousVersion, options.toVersion ?? Infinity);
  if (target <= at)
    return run.note(
      'unchanged',
      consumer,
      id,
      say({ code: 'already-at-version', version: at }, `is already at version ${at}`),
    );
  if (!(await run.write(consumer, () => skipCursor(consumer.inbox, stream, cursor, target, run.stamp)))) {
    return run.note(
      'refused',
      consumer,
      id,
      say('cursor-moved', 'moved on just now, so nothing was skipped. Look at what is held again'),
    );
  }
  // Read after the move, since an event that the index did not list may be held right at the new cursor.
  const freed = target === previousVersion ? held : await heldAt(consumer, stream, target);
  if (freed) await run.write(consumer, () => deliver(run, consumer, freed), 0);
  const after = cursor.version;
  const heldVersion = (freed ?? held).aggregate?.version;
  const waitsFor = freed ? undefined : previousVersion;
  const from = after === undefined ? 'from the start' : `after ${after}`;
  const fact = `skipped versions ${from} up to ${target}; ${heldVersion} ${freed ? 'is next' : `still waits for ${waitsFor}`}`;
  run.note('changed', consumer, id, say({ code: 'skipped', after, upTo: target, heldVersion, waitsFor }, fact));
}

export async function skip(session: Session, options: SkipOptions): Promise<ChangeReport> {
  const { aggregate, toVersion } = options;
  const consumer = consumerNamed(session, options.subscription);
  requireReason(options);
  checkAggregate(aggregate);
  if (toVersion !== undefined && !(Number.isSafeInteger(toVersion) && toVersion >= 0)) {
    throw badArgument('The version must be a whole number of 0 or more.');
  }
  const { ordering, label } = consumer;
  if (ordering?.mode !== 'sequential') throw badArgument(`${label} is not sequential, so it has no gaps to skip.`);
  if (ordering.aggregate !== aggregate.type) {
    throw badArgument(`${label} orders the aggregate type ${ordering.aggregate}, not ${aggregate.type}.`);
  }
  const run = new ChangeRun(session, 'skip', options);
  await skipGap(run, consumer, options);
  return run.finish();
}
