import type { OutboxError } from '../../base/errors.js';
import { SECOND } from '../../base/time.js';
import { splitKey } from '../../store/dynamo/keys.js';
import { eraseSagaState, markEnded, readSaga, type SagaItem, sagaKey } from '../../store/inbox/sagas.js';
import { type Inspected, inspectSaga } from '../../store/inspection.js';
import { attentionListing } from '../../store/listing.js';
import { ChangeRun, requireReason } from '../change/change-run.js';
import type { ListOptions } from '../options.js';
import { stampOf, timeOf } from '../reading/describe.js';
import type { Filter } from '../reading/failure-filter.js';
import type { Listing } from '../reading/listing.js';
import type { ChangeReport } from '../results.js';
import type { EndSagaOptions, SagaEntry, SagaId, SagaReport, ShowSagaOptions } from '../saga-types.js';
import { badArgument, checkChoice, checkFlags, checkText } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { consumerNamed } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';

/** A saga's consumer and key. */
export interface NamedSaga {
  readonly consumer: Consumer;
  readonly key: string;
}

export function sagaNamed(session: Session, id: SagaId): NamedSaga {
  const consumer = consumerNamed(session, id?.subscription);
  checkText('key', id.key);
  if (!consumer.saga) throw advisedError('INVALID_ARGUMENT', { code: 'not-a-saga', subscription: consumer.label });
  return { consumer, key: id.key };
}

function notFound({ label }: Consumer): OutboxError {
  return advisedError('NOT_FOUND', { code: 'saga-not-found', subscription: label });
}

function describeSaga({ label, saga, inbox }: Consumer, { pk, fields, unreadable }: Inspected<SagaItem>): SagaEntry {
  const id = { subscription: label, key: splitKey(pk)[2] ?? pk };
  if (!fields || unreadable) return { ...id, timeouts: [], unreadable };
  const { status, since, completedAt, steps, workflowId } = fields;
  const last = fields.history.at(-1);
  const ageSeconds = (inbox.link.system.now() - since) / SECOND;
  return {
    ...id,
    status,
    startedAt: timeOf(since),
    updatedAt: timeOf(Math.max(last?.at ?? since, completedAt ?? 0)),
    completedAt: timeOf(completedAt),
    overdue: (status === 'open' && ageSeconds >= (saga?.maxAgeSeconds ?? Infinity)) || undefined,
    steps,
    lastStep: last?.step,
    timeouts: fields.timeouts
      .toSorted((a, b) => a.dueAt - b.dueAt)
      .map(({ name, dueAt, token }) => ({ name, dueAt: timeOf(dueAt), eventId: token })),
    workflowId,
    erased: fields.state === undefined || undefined,
    audit: stampOf(fields.audit),
  };
}

/** Oldest first. Those that were completed and those that were ended share their partitions. */
export function sagaListing({ consumers }: Session, filter: Filter, options: ListOptions): Listing<SagaEntry> {
  const { status = 'open', group, types, category } = options;
  checkChoice('status', status, ['open', 'completed', 'ended']);
  if (group ?? types ?? category) throw badArgument('The list sagas has filters only by status and time.');
  const sagas = consumers.filter(({ saga }) => saga);
  if (options.subscription !== undefined && sagas.length === 0) {
    throw advisedError('INVALID_ARGUMENT', { code: 'not-a-saga', subscription: options.subscription });
  }
  return sagas.map((consumer) => ({
    partitions: attentionListing(consumer.inbox, status === 'open' ? 'saga' : 'completed-saga'),
    placeOf: () => consumer,
    async read({ pk, order }) {
      const saga = filter.covers(order) ? await inspectSaga(consumer.inbox, pk) : undefined;
      return saga && (saga.unreadable || saga.fields?.status === status) ? describeSaga(consumer, saga) : undefined;
    },
  }));
}

export async function showSaga(session: Session, options: ShowSagaOptions): Promise<SagaReport> {
  checkFlags({ state: options.state });
  const { consumer, key } = sagaNamed(session, options);
  const saga = await inspectSaga(consumer.inbox, sagaKey(consumer.inbox.subscription, key));
  if (!saga) throw notFound(consumer);
  const { history = [], state, stateVersion } = (!saga.unreadable && saga.fields) || {};
  const report: SagaReport = {
    ...describeSaga(consumer, saga),
    history: history.map(({ at, eventId, step }) => ({ at: timeOf(at), eventId, step })),
    stateVersion,
  };
  try {
    return options.state && state !== undefined ? { ...report, state: JSON.parse(state) } : report;
  } catch {
    // The parser's own message would quote the state.
    return { ...report, unreadable: 'Its state is not JSON.' };
  }
}

async function endOpen(run: ChangeRun, { consumer, key }: NamedSaga): Promise<void> {
  const { inbox, markerRetentionSeconds } = consumer;
  const saga = await readSaga(inbox, key);
  if (!saga) throw notFound(consumer);
  if (saga.status !== 'open') return run.note('unchanged', consumer, key, { code: 'saga-over', status: saga.status });
  if (await run.write(consumer, () => markEnded(inbox, key, saga, run.stamp, markerRetentionSeconds))) {
    run.note('changed', consumer, key, { code: 'saga-ended', timeouts: saga.timeouts.map(({ name }) => name) });
  } else run.note('refused', consumer, key, { code: 'saga-changed' });
}

export async function endSaga(session: Session, options: EndSagaOptions): Promise<ChangeReport> {
  const named = sagaNamed(session, options);
  requireReason(options);
  const run = new ChangeRun(session, 'saga end', options);
  await endOpen(run, named);
  return run.finish();
}

/** An open saga is refused: without its state it could neither go on nor compensate. */
export async function eraseSaga(run: ChangeRun, { consumer, key }: NamedSaga): Promise<void> {
  const saga = await readSaga(consumer.inbox, key);
  if (saga?.state === undefined) return run.note('unchanged', consumer, key, { code: 'no-saga-state' });
  if (saga.status !== 'open' && (await run.write(consumer, () => eraseSagaState(consumer.inbox, key)))) {
    run.note('changed', consumer, key, { code: 'saga-erased' });
  } else run.note('refused', consumer, key, { code: 'saga-still-open', subscription: consumer.label });
}
