import { DAY, HOUR, isoTime, MINUTE } from '../../base/time.js';
import { ownTypesOf } from '../../events/routing.js';
import { TIMEOUT_SOURCE } from '../../events/saga-timeouts.js';
import { tableNameOf } from '../../store/dynamo/table.js';
import { type SubscriptionRecord, type UnverifiedSpan, verifiedUntil } from '../../store/inbox/subscription-record.js';
import { readQueue } from '../../transport/dead-letters.js';
import { outboxTablesOn } from '../../transport/wiring.js';
import { recordOf } from '../reading/record.js';
import { type Statement, say } from '../session/advice.js';
import type { Omissions } from '../session/omissions.js';
import type { Consumer, Session } from '../session/session.js';

/** Several of the monitor's rounds in a row. */
const SILENCE_MS = 15 * MINUTE;
/** The alarm's default threshold. */
const BEHIND_MS = HOUR;
/** A span that was passed over is named for as long as an outbox keeps its events by default. */
const SPAN_NAMED_MS = 14 * DAY;

/** How far the monitor has accounted for one subscription's events. */
export interface Verified {
  /** Every event that its verified outboxes published from `verifiedSince` to here is applied, or is listed. */
  readonly verifiedUntil?: string;
  readonly verifiedSince?: string;
  /** Why there is no `verifiedUntil`. */
  readonly notVerified?: Statement;
  /** The sources that it takes and that nothing verifies, such as those of external events. */
  readonly unverifiedSources: readonly string[];
  /** The outboxes on its buses that it does not verify, by path, or by table if they are not in view. */
  readonly unverifiedOutboxes: readonly string[];
  /** Events that were lost on their way in the last day, and that the monitor sent again. Absent with no record. */
  readonly recovered?: number;
  readonly lastRecoveredAt?: string;
}

export interface VerifiedReading {
  readonly verified: Verified;
  /** Why verification needs a person, if it does. */
  readonly fault?: Statement;
}

const SPAN_REASONS: Record<UnverifiedSpan['reason'], string> = {
  'not-deployed': 'it was not deployed, so they are history',
  'not-logged': 'their outbox did not log them all',
  expired: 'they expired before the monitor came to them',
  unreadable: 'some of them could not be read',
};

function spanPassedOver({ label }: Consumer, { reason, ...span }: UnverifiedSpan): Statement {
  const [since, until] = [isoTime(span.since), isoTime(span.until)];
  const command = reason === 'not-deployed' ? `backfill --to ${label}` : `verify --subscription ${label}`;
  return say(
    { code: 'span-unverified', reason, since, until },
    `The events from ${since} to ${until} were not verified: ${SPAN_REASONS[reason]}.`,
    reason === 'expired' ? undefined : `Run: outbox ${command} --since ${since} --until ${until}`,
  );
}

/** The times within the subscription's life that its checkpoints do not vouch for. */
function* timesUnverified(consumer: Consumer, record: SubscriptionRecord, now: number): Generator<Statement> {
  const { checkpoints = [], unverified, bornAt } = record;
  const began = Math.max(0, ...checkpoints.map(({ since }) => since));
  // A new subscription's first minutes are no gap: its stack was still being deployed.
  if (began - bornAt >= BEHIND_MS && now - began < SPAN_NAMED_MS) {
    const until = isoTime(began);
    const hint = `For those, run: outbox verify --subscription ${consumer.label} --until ${until}`;
    yield say({ code: 'earlier-unverified', until }, `Events from before ${until} were not verified.`, hint);
  }
  for (const span of unverified) if (now - span.foundAt < SPAN_NAMED_MS) yield spanPassedOver(consumer, span);
  for (const { outbox, readUntil, verifiedUntil: until } of checkpoints) {
    if (readUntil - until < BEHIND_MS) continue;
    const fact = `The log of ${outbox} is not known to be complete after ${isoTime(until)}. Deploy that outbox with this release, or read its sweeper's log.`;
    yield say({ code: 'log-incomplete', outbox }, fact);
  }
}

function whyNotVerified(consumer: Consumer, record: SubscriptionRecord | undefined): Statement | undefined {
  if (Object.keys(ownTypesOf(consumer)).length === 0) {
    return say('only-external', 'It takes only external events, which no outbox keeps.');
  }
  if (!consumer.outboxTables) {
    return say('deployed-too-old', 'It is not verified, since an earlier release deployed it. Deploy its stack again.');
  }
  if (consumer.outboxTables.length === 0) {
    return say(
      'no-outbox-verified',
      "It is not verified, since it knows no outbox. Give them in the Consumer's outboxes.",
    );
  }
  if (record && verifiedUntil(record) !== undefined) return undefined;
  return say('not-yet-verified', 'It is not verified yet. The monitor begins within a minute of a deploy.');
}

/** A monitor that has never run has been silent since the queue was made. */
async function faultOf(consumer: Consumer, record: SubscriptionRecord | undefined, now: number) {
  if (!consumer.outboxTables) return undefined;
  const seenAt = record?.seenAt ?? (await readQueue(consumer.queue).catch(() => undefined))?.createdAt ?? now;
  if (now - seenAt >= SILENCE_MS) {
    const lastRun = record && isoTime(seenAt);
    const fact = `The inbox's monitor has not run for it${lastRun ? ` since ${lastRun}` : ''}, so nothing is verified and no waiting event is sent. Read the monitor's log.`;
    return say({ code: 'monitor-silent', lastRun }, fact, 'outbox doctor');
  }
  const readUntil = Math.min(...(record?.checkpoints ?? []).map((checkpoint) => checkpoint.readUntil));
  if (now - readUntil < BEHIND_MS) return undefined;
  const since = isoTime(readUntil);
  const command = `outbox verify --subscription ${consumer.label} --since ${since}`;
  return say({ code: 'verification-behind', since }, `Verification has not come past ${since}.`, command);
}

/** Reads how far each subscription is verified, and notes as omissions what nothing verifies. */
export class Verifications {
  readonly #tablesOn = new Map<string, Promise<string[]>>();

  constructor(
    private readonly session: Session,
    private readonly omissions: Omissions,
  ) {}

  async of(consumer: Consumer): Promise<VerifiedReading> {
    const { omissions } = this;
    const now = this.session.system.now();
    const note = (statement: Statement): void => omissions.add(consumer, statement, false);
    const read = await omissions.read(consumer, 'inbox', async () => ({ record: await recordOf(consumer) }));
    const { record } = read ?? {};
    const notVerified = read ? whyNotVerified(consumer, record) : say('record-unread', 'Its record could not be read.');
    if (read && notVerified && notVerified.advice.code !== 'only-external') note(notVerified);

    const external = [...new Set(consumer.external?.map(({ source }) => source))];
    if (external.length > 0) {
      const fact = `Nothing verifies its external events, of ${external.join(', ')}, since no outbox keeps them.`;
      note(say({ code: 'sources-unverified', sources: external }, fact));
    }
    const own = Object.keys(ownTypesOf(consumer)).filter((source) => source !== TIMEOUT_SOURCE);
    const outboxes = own.length > 0 && consumer.outboxTables?.length ? await this.#unverifiedOutboxes(consumer) : [];
    if (outboxes.length > 0) {
      const fact = `Nothing verifies what it takes from ${outboxes.join(', ')}. If it takes any, give that outbox in the Consumer's outboxes.`;
      note(say({ code: 'outboxes-unverified', outboxes }, fact));
    }
    if (record) [...timesUnverified(consumer, record, now)].forEach(note);

    const until = record && !notVerified ? verifiedUntil(record) : undefined;
    const recoveries = record && (record.recoveries ?? []).filter(({ at }) => now - at < DAY);
    const last = recoveries?.at(-1);
    const verified = {
      ...(until === undefined
        ? { notVerified }
        : {
            verifiedUntil: isoTime(until),
            verifiedSince: isoTime(Math.max(...(record?.checkpoints ?? []).map(({ since }) => since))),
          }),
      unverifiedSources: [...new Set([...external, ...(consumer.outboxTables?.length ? [] : own)])].sort(),
      unverifiedOutboxes: outboxes,
      recovered: recoveries?.reduce((sum, { count }) => sum + count, 0),
      lastRecoveredAt: last && isoTime(last.at),
    };
    return { verified, fault: read && (await faultOf(consumer, record, now)) };
  }

  async #unverifiedOutboxes({ busArns, outboxTables = [] }: Consumer): Promise<string[]> {
    const inView = this.session.allOutboxes.filter(({ busArn }) => busArns.includes(busArn));
    const onBuses = await Promise.all(busArns.map((busArn) => this.#outboxTablesOn(busArn)));
    const verified = outboxTables.map(tableNameOf);
    return [...new Set([...inView.map(({ tableName }) => tableName), ...onBuses.flat()])]
      .filter((table) => !verified.includes(table))
      .map((table) => inView.find(({ tableName }) => tableName === table)?.label ?? table);
  }

  #outboxTablesOn(busArn: string): Promise<string[]> {
    const unsearched = (): string[] => {
      const fact = `The bus ${busArn} could not be searched for outboxes that nothing verifies, which takes events:ListRules.`;
      this.omissions.add(undefined, say({ code: 'bus-unsearched', busArn }, fact), false);
      return [];
    };
    const tables = this.#tablesOn.get(busArn) ?? outboxTablesOn(this.session.eventBridge(), busArn).catch(unsearched);
    this.#tablesOn.set(busArn, tables);
    return tables;
  }
}
