import { CalendarClock } from 'lucide-preact';
import type { JSX } from 'preact';
import type { OutboxEvent } from '../../../operator/reading/describe.js';
import type { ScheduleEntry } from '../../../operator/reading/schedules.js';
import { discard, retry, unschedule } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { now } from '../client.js';
import { Badge, Panel, Time } from '../components/basics.js';
import { Empty } from '../components/states.js';
import { type Column, PagedTable } from '../components/table.js';
import { useList } from '../queries.js';
import { AGGREGATE, EVENT, LAST_ERROR, OUTBOX } from './columns.js';
import { identityOf, useSelection } from './selection.js';

/** Several sweeps in a row. */
const OVERDUE_MS = 3 * 60_000;

const COMMITTED: Column<OutboxEvent> = { name: 'Since', cell: ({ availableAt }) => <Time at={availableAt} /> };

function Due({ at, overdue }: { at?: string; overdue?: boolean }): JSX.Element {
  return (
    <span class="stack">
      <span>
        <Time at={at} />{' '}
        {overdue && (
          <a class="badge bad" href="/checks">
            Overdue: check the sweeper
          </a>
        )}
      </span>
      <span class="muted">
        <Time at={at} exact />
      </span>
    </span>
  );
}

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
    cell: (each) => <Due at={each.availableAt} overdue={each.overdue} />,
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

function Repeat({ schedule: { unreadable, endedAt, repeat } }: { schedule: ScheduleEntry }): JSX.Element {
  if (!unreadable && !endedAt) return <span>{repeat}</span>;
  return (
    <span>
      <Badge tone={unreadable ? 'bad' : 'neutral'}>{unreadable ? 'Unreadable' : 'Ended'}</Badge>{' '}
      {unreadable ?? 'It only sends what was due by then.'}
    </span>
  );
}

const SCHEDULE_COLUMNS: readonly Column<ScheduleEntry>[] = [
  {
    name: 'Schedule',
    cell: ({ key, id, eventType }) => (
      <span class="stack">
        <span class="name">{key?.join(' ') ?? <code class="id">{id}</code>}</span>
        <span class="muted">{eventType}</span>
      </span>
    ),
  },
  { name: 'Repeats', kind: 'wide', cell: (schedule) => <Repeat schedule={schedule} /> },
  OUTBOX,
  {
    name: 'Next',
    cell: ({ nextAt }) => nextAt && <Due at={nextAt} overdue={now() - Date.parse(nextAt) >= OVERDUE_MS} />,
  },
  {
    name: 'Actions',
    kind: 'actions',
    cell: (schedule) => (!schedule.endedAt || schedule.unreadable) && <ActionButton action={unschedule(schedule)} />,
  },
];

export function Schedules(): JSX.Element {
  return (
    <Panel title="Recurring schedules" note="Each publishes its event again and again, until it is ended.">
      <PagedTable
        label="Recurring schedules"
        noun="schedule"
        pages={useList('schedules')}
        columns={SCHEDULE_COLUMNS}
        keyOf={({ outbox, id }) => `${outbox} ${id}`}
        empty={
          <Empty icon={CalendarClock} title="No schedule recurs">
            One that <code>tx.schedule</code> has started shows here.
          </Empty>
        }
      />
    </Panel>
  );
}
