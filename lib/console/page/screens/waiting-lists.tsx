import type { JSX } from 'preact';
import type { HeldEvent } from '../../../operator/look/held.js';
import type { WaitingEvent } from '../../../operator/look/lists.js';
import type { EffectRecord, EventHeading, OutboxEvent } from '../../../operator/reading/describe.js';
import { factOf } from '../../../operator/session/advice.js';
import { versionsText } from '../../../operator/session/names.js';
import { discard, resolve, retry, skip } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { eventAddress } from '../address.js';
import { CopyButton, Panel, Time } from '../components/basics.js';
import { AggregateLink, ErrorText, EventLink, StateBadge } from '../components/events.js';
import { Empty } from '../components/states.js';
import { type Column, PagedTable } from '../components/table.js';
import { useList } from '../queries.js';
import { identityOf, RetryAndDiscard, useSelection } from './selection.js';

export interface ListProps {
  readonly subscription?: string;
}

const EVENT: Column<Partial<EventHeading>> = { name: 'Event', cell: (event) => <EventLink event={event} /> };
const AGGREGATE: Column<Pick<OutboxEvent, 'aggregate'>> = {
  name: 'Aggregate',
  cell: ({ aggregate }) => aggregate && <AggregateLink aggregate={aggregate} />,
};
const OUTBOX: Column<OutboxEvent> = { name: 'Outbox', cell: ({ outbox }) => outbox };
const LAST_ERROR: Column<Pick<OutboxEvent, 'lastError'>> = {
  name: 'Last error',
  kind: 'wide',
  cell: ({ lastError }) => lastError && <ErrorText error={lastError} />,
};
const COMMITTED: Column<OutboxEvent> = { name: 'Waiting since', cell: ({ availableAt }) => <Time at={availableAt} /> };
const SUBSCRIPTION: Column<{ subscription: string }> = {
  name: 'Subscription',
  cell: ({ subscription }) => subscription,
};

export function Parked(): JSX.Element {
  const pages = useList('parked');
  const { column, toolbar } = useSelection(pages.query.data, { only: 'parked' });
  const all = { only: 'parked', all: true } as const;
  const whole = Boolean(pages.query.data?.length) && (
    <>
      <ActionButton action={retry(all)}>Retry all</ActionButton>
      <ActionButton action={discard(all)}>Discard all</ActionButton>
    </>
  );
  return (
    <Panel
      title="Parked"
      note="The relay gave up on these. Nothing will try them again until you do."
      actions={toolbar ?? whole}
    >
      <PagedTable
        label="Parked events"
        noun="event"
        pages={pages}
        columns={[column, EVENT, AGGREGATE, LAST_ERROR, OUTBOX, COMMITTED]}
        keyOf={identityOf}
        empty={
          <Empty title="No event is parked">An event parks when the bus refuses it, or its attempts run out.</Empty>
        }
      />
    </Panel>
  );
}

export function Pending(): JSX.Element {
  const next: Column<OutboxEvent> = { name: 'Next attempt', cell: ({ dueAt }) => <Time at={dueAt} /> };
  return (
    <Panel title="Pending" note="The relay is publishing these, or will try again by itself.">
      <PagedTable
        label="Pending events"
        noun="event"
        pages={useList('pending')}
        columns={[EVENT, AGGREGATE, LAST_ERROR, OUTBOX, COMMITTED, next]}
        empty={<Empty title="No event is pending">The relay has kept up.</Empty>}
      />
    </Panel>
  );
}

export function Scheduled(): JSX.Element {
  const due: Column<OutboxEvent> = {
    name: 'Due',
    cell: ({ availableAt }) => (
      <span class="stack">
        <Time at={availableAt} />
        <span class="muted">
          <Time at={availableAt} exact />
        </span>
      </span>
    ),
  };
  return (
    <Panel title="Scheduled" note="Each is published when its time comes, unless a commit cancels it. Soonest first.">
      <PagedTable
        label="Scheduled events"
        noun="event"
        pages={useList('scheduled')}
        columns={[EVENT, AGGREGATE, OUTBOX, due]}
        empty={<Empty title="No event is scheduled">Events that are committed for a later time show here.</Empty>}
      />
    </Panel>
  );
}

const RETRYING_COLUMNS: readonly Column<WaitingEvent>[] = [
  EVENT,
  LAST_ERROR,
  SUBSCRIPTION,
  {
    name: 'Next attempt',
    cell: ({ dueAt, until }) => (
      <span class="stack">
        <Time at={dueAt} />
        <span class="muted">
          Gives up <Time at={until} />
        </span>
      </span>
    ),
  },
  {
    name: 'Actions',
    kind: 'actions',
    cell: ({ subscription, eventId, source }) => (
      <RetryAndDiscard options={{ subscription, only: 'waiting', ids: [eventId], source }} />
    ),
  },
];

export function Retrying({ subscription }: ListProps): JSX.Element {
  const pages = useList('waiting', { subscription });
  const all = Boolean(pages.query.data?.length) && (
    <ActionButton action={retry({ subscription, only: 'waiting', all: true })}>Retry all now</ActionButton>
  );
  return (
    <Panel
      title="Waiting to retry"
      note="These wait in the inbox, and are tried again by themselves. Once an outage is over, you can spare them the wait."
      actions={all}
    >
      <PagedTable
        label="Waiting events"
        noun="event"
        pages={pages}
        columns={RETRYING_COLUMNS}
        empty={
          <Empty title="No event waits to retry">
            An event waits here after failures, under contention, or when its handler asks to.
          </Empty>
        }
      />
    </Panel>
  );
}

function Gap({ held: { gap, cursor } }: { held: HeldEvent }): JSX.Element {
  const [first, second] = gap.missing;
  const several = second !== undefined || first?.from !== first?.to;
  return (
    <span class="stack">
      {first && (
        <strong>
          {several ? 'Versions' : 'Version'} {versionsText(gap.missing)} {several ? 'are' : 'is'} missing.
        </strong>
      )}
      <span>
        {factOf(gap)} {gap.next && <a href={eventAddress(gap.next)}>See it</a>}
      </span>
      <span class="muted">
        {cursor === undefined ? 'No version is applied yet' : `Applied up to version ${cursor}`}
      </span>
    </span>
  );
}

/** No further than the version shown: if that arrives meanwhile, a later gap must not be skipped in its place. */
function SkipButton({ held: { subscription, aggregate, source, waitsFor } }: { held: HeldEvent }) {
  return aggregate && <ActionButton action={skip({ subscription, aggregate, source, toVersion: waitsFor })} />;
}

/** The one that is applied first, once the gap is closed. */
const isFirst = ({ waitsFor, cursor, gap }: HeldEvent): boolean =>
  waitsFor === (gap.advice.code === 'gap-none' ? cursor : gap.missing[0]?.to);

const HELD_COLUMNS: readonly Column<HeldEvent>[] = [
  EVENT,
  AGGREGATE,
  { name: 'Waits for', cell: (held) => <Gap held={held} /> },
  SUBSCRIPTION,
  { name: 'Held since', cell: ({ since }) => <Time at={since} /> },
  { name: 'Actions', kind: 'actions', cell: (held) => isFirst(held) && <SkipButton held={held} /> },
];

export function Held({ subscription }: ListProps): JSX.Element {
  const pages = useList('held', { subscription });
  return (
    <Panel
      title="Held"
      note="Each is applied as soon as the version before it is. Retry that version, or skip it if it will never come."
    >
      <PagedTable
        label="Held events"
        noun="event"
        pages={pages}
        columns={HELD_COLUMNS}
        empty={<Empty title="No event is held">No sequential consumer is missing a version.</Empty>}
      />
    </Panel>
  );
}

export const EFFECT_COLUMNS: readonly Column<EffectRecord>[] = [
  {
    name: 'Effect',
    cell: ({ name, status, retryingUntil }) => (
      <span class="line">
        <span class="name">{name}</span> <StateBadge state={status} />
        {retryingUntil && (
          <span class="muted">
            The consumer may settle it by itself. That ends <Time at={retryingUntil} />.
          </span>
        )}
      </span>
    ),
  },
  {
    name: 'Key',
    cell: ({ key }) => (
      <span class="line tight">
        <code class="cut" title={key}>
          {key}
        </code>
        <CopyButton text={key} what="the key" />
      </span>
    ),
  },
  {
    name: 'Event',
    cell: (effect) =>
      effect.eventId && (
        <a href={eventAddress(effect)}>
          <code class="id">{effect.eventId}</code>
        </a>
      ),
  },
  SUBSCRIPTION,
  { name: 'First attempt', cell: ({ firstAttemptAt }) => <Time at={firstAttemptAt} /> },
  {
    name: 'Actions',
    kind: 'actions',
    cell: (effect) => effect.status === 'unknown' && <ActionButton action={resolve(effect)} />,
  },
];

export function Effects({ subscription }: ListProps): JSX.Element {
  return (
    <Panel
      title="Unknown effects"
      note={
        <>
          A call to an outside system got no answer. Look up its key at the provider, and record what happened. For many
          at once, run <code>outbox effect resolve --all</code>.
        </>
      }
    >
      <PagedTable
        label="Unknown effects"
        noun="effect"
        pages={useList('effects', { subscription })}
        columns={EFFECT_COLUMNS}
        keyOf={({ key }) => key}
        empty={
          <Empty title="No effect is unknown">
            Every call to an outside system has a known outcome, or is running.
          </Empty>
        }
      />
    </Panel>
  );
}
