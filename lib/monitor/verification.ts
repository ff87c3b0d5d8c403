import { isoTime, MINUTE, SECOND } from '../base/time.js';
import type { VerificationSettings } from '../deployment/settings.js';
import { tableNameOf } from '../store/dynamo/table.js';
import { readIdentity } from '../store/identity.js';
import { claimQueue } from '../store/inbox/queue-claims.js';
import {
  type Checkpoint,
  checkpointAt,
  describes,
  hasClaimed,
  isReplaced,
  type SubscriptionRecord,
  seenDeployed,
  withRecovered,
  withUnverified,
} from '../store/inbox/subscription-record.js';
import { draftRecord, readRecord, saveRecord } from '../store/inbox/subscriptions.js';
import { isOfDeploy } from './comparison.js';
import { wakeHeld } from './held.js';
import { LAG_MS, LogCheck } from './log-check.js';
import { hasJustMoved, takeOverFailures } from './moved.js';
import type { Run } from './run.js';
import { moveUndelivered } from './undelivered.js';

/** Every fourth run, though a schedule is not punctual. */
const ROUND_MS = 3.5 * MINUTE;

export interface Verified {
  readonly record: SubscriptionRecord;
  /** This run did more than read the record. */
  readonly round: boolean;
}

function isRoundDue(run: Run, record: SubscriptionRecord, settings: VerificationSettings): boolean {
  const now = run.now();
  const { checkpoints } = record;
  const outboxes = settings.outboxes.map(({ tableName }) => tableName);
  return (
    now - record.seenAt >= ROUND_MS ||
    !hasClaimed(record, run.settings.queueUrl) ||
    !describes(record, settings, run.settings.queueUrl) ||
    checkpoints?.map(({ outbox }) => outbox).join() !== outboxes.join() ||
    checkpoints.some(({ readUntil }) => now - LAG_MS - readUntil >= ROUND_MS)
  );
}

/** A restored outbox has another name, and goes on from the checkpoint of the table that it came from. */
async function followRestores(
  { inbox }: Run,
  record: SubscriptionRecord,
  { outboxes }: VerificationSettings,
): Promise<SubscriptionRecord> {
  let { checkpoints = [] } = record;
  const names = outboxes.map(({ tableName }) => tableName);
  if (checkpoints.every(({ outbox }) => names.includes(outbox))) return record;
  for (const name of names.filter((each) => !checkpoints.some(({ outbox }) => outbox === each))) {
    const { tableName, formerNames = [] } = (await readIdentity({ ...inbox, name })) ?? {};
    const isFormer = (outbox: string) => [tableName, ...formerNames].includes(tableNameOf(outbox));
    checkpoints = checkpoints.map((each) => (isFormer(each.outbox) ? { ...each, outbox: name } : each));
  }
  return { ...record, checkpoints };
}

/** An outbox that is added later is verified from then on, since its earlier events may have come by no rule. */
function withCheckpoints(
  record: SubscriptionRecord,
  { outboxes }: VerificationSettings,
  now: number,
): SubscriptionRecord {
  const since = record.checkpoints ? now : (record.routings[0]?.since ?? now);
  const checkpoints = outboxes.map(
    ({ tableName }) => record.checkpoints?.find(({ outbox }) => outbox === tableName) ?? checkpointAt(tableName, since),
  );
  return { ...record, checkpoints };
}

async function checkLogs(
  run: Run,
  record: SubscriptionRecord,
  settings: VerificationSettings,
): Promise<SubscriptionRecord> {
  const checks = settings.outboxes.map(
    (outbox, index) => new LogCheck(run, record, outbox, record.checkpoints?.[index] as Checkpoint),
  );
  const patienceMs = (run.settings.thresholds?.verificationLag ?? Infinity) * SECOND;
  await Promise.all(
    checks.map(async (check) => {
      const { outbox, since } = check.checkpoint;
      await check.advance().catch((error) => run.report("Could not verify an outbox's events", error, { outbox }));
      if (check.hasLog || run.now() - since < patienceMs) return;
      run.problems++;
      run.log('error', 'An outbox keeps no log, so its events cannot be verified. Deploy it with this release', {
        outbox,
      });
    }),
  );
  const checkpoints = checks.map(({ checkpoint }) => checkpoint);
  return withUnverified(
    { ...record, checkpoints },
    checks.flatMap(({ unverified }) => unverified),
  );
}

/**
 * A subscription whose queue is gone or out of reach is still deployed. Neither that time, nor what it has since begun to
 * ask for, must become history.
 */
async function queueOf(
  run: Run,
  stored: SubscriptionRecord | undefined,
  settings: VerificationSettings,
): Promise<SubscriptionRecord['queue']> {
  const url = run.settings.queueUrl;
  try {
    return { url, createdAt: (await run.queueState()).createdAt };
  } catch (error) {
    if (stored?.queue.url !== url) throw error;
    const now = run.now();
    const seen = hasClaimed(stored, url) ? seenDeployed(stored, { ...settings, queue: stored.queue }, now) : stored;
    await saveRecord(run.inbox, { ...seen, seenAt: now });
    throw error;
  }
}

/**
 * Keeps the subscription's record, and every few minutes makes a round: it dates any change, and finds the events that
 * nothing else would bring to the consumer. Runs may overlap, and then the record of the first to write counts.
 */
export async function verify(run: Run, settings: VerificationSettings): Promise<Verified> {
  const { inbox } = run;
  const stored = await readRecord(inbox);
  if (stored && !isRoundDue(run, stored, settings)) return { record: stored, round: false };

  const queue = await queueOf(run, stored, settings);
  const startedAt = run.now();
  if (stored && isReplaced(stored, queue, startedAt)) return { record: stored, round: false };
  const isClaimed = hasClaimed(stored, queue.url) && stored?.queue.createdAt === queue.createdAt;
  const claim = isClaimed ? undefined : await claimQueue(inbox, queue.url, queue.createdAt);
  const deployed = { ...settings, queue, inheritedAt: claim?.inherited && claim.since };
  const seen = stored ? seenDeployed(stored, deployed, startedAt) : await draftRecord(inbox, deployed);
  if (claim && claim.subscription !== inbox.subscription) {
    run.problems++;
    run.log('error', 'The subscription was renamed without storedAs, so it applies nothing', {
      former: claim.subscription,
    });
    return { record: seen, round: false };
  }
  const { mappingId } = run.settings;
  const followed = await followRestores(run, seen, settings);
  let record = withCheckpoints({ ...followed, claimedUrl: queue.url, mappingId }, settings, startedAt);
  // At once, since a round that dies would date the change later, and leave the events in between unasked for.
  if (claim || seen.changedAt !== stored?.changedAt) {
    const saved = await saveRecord(inbox, record);
    if (!saved) return { record, round: false };
    record = saved;
  }

  const [checked] = await Promise.all([
    checkLogs(run, record, settings),
    moveUndelivered(run, record, settings.deliveryDeadLetterQueueUrl).catch((error) => {
      if (!isOfDeploy(record, startedAt)) run.problems++;
      run.report('Could not move the events that EventBridge did not deliver', error);
    }),
    hasJustMoved(record, startedAt) &&
      takeOverFailures(run, record).catch((error) => run.report("Could not take over the old queue's retries", error)),
    record.routings.some(({ routing }) => routing?.ordering?.mode === 'sequential') &&
      wakeHeld(run).catch((error) => run.report('Could not look for held events whose turn has come', error)),
  ]);
  for (const { since, until, reason, outbox } of checked.unverified.filter(({ foundAt }) => foundAt >= startedAt)) {
    run.problems++;
    run.log('error', 'Events were not verified', { reason, outbox, since: isoTime(since), until: isoTime(until) });
  }
  return { record: (await saveRecord(inbox, checked)) ?? checked, round: true };
}

/** For `status`. If another run has written the record meanwhile, only the log and the metric have this count. */
export async function noteRecovered(run: Run, { record }: Verified): Promise<void> {
  if (run.recovered > 0) await saveRecord(run.inbox, withRecovered(record, run.recovered, run.now()));
}
