import { Timer } from 'lucide-preact';
import type { JSX } from 'preact';
import type { WaitingEvent } from '../../../operator/look/lists.js';
import { retry } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { address, useParams } from '../address.js';
import { Panel, Time } from '../components/basics.js';
import { isJob } from '../components/events.js';
import { Empty } from '../components/states.js';
import { type Column, PagedTable } from '../components/table.js';
import { useList } from '../queries.js';
import { EVENT, LAST_ERROR, SUBSCRIPTION } from './columns.js';
import { identityOf, RetryAndDiscard } from './selection.js';

const keyOf = (event: WaitingEvent): string => `${event.subscription} ${identityOf(event)}`;

const COLUMNS: readonly Column<WaitingEvent>[] = [
  EVENT,
  { ...LAST_ERROR, name: 'Why' },
  SUBSCRIPTION,
  {
    name: 'Next attempt',
    cell: ({ dueAt, until, lastError }) => (
      <span class="stack">
        <Time at={dueAt} />
        {!isJob(lastError) && (
          <span class="muted">
            Gives up <Time at={until} />
          </span>
        )}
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

export function Waiting(): JSX.Element {
  const { subscription } = useParams();
  const pages = useList('waiting', { subscription });
  const all = Boolean(pages.query.data?.length) && (
    <ActionButton action={retry({ subscription, only: 'waiting', all: true })}>Retry all now</ActionButton>
  );
  const note = (
    <>
      These wait in the inbox, and are tried again by themselves. Once a cause is fixed, you can spare them the wait.{' '}
      <a href={address('/failures', { subscription })}>See them by cause</a>.
    </>
  );
  return (
    <Panel title="Waiting" note={note} actions={all}>
      <PagedTable
        label="Waiting events"
        noun="event"
        pages={pages}
        columns={COLUMNS}
        keyOf={keyOf}
        empty={
          <Empty title="No event is waiting">
            An event waits here after a failure or a loss, for a job, or when its handler asks to.
          </Empty>
        }
      />
    </Panel>
  );
}

export function Jobs(): JSX.Element {
  const { subscription } = useParams();
  return (
    <Panel
      title="Jobs"
      note="The waiting events whose handler has started a job, and asks at times whether it is done."
    >
      <PagedTable
        label="Running jobs"
        noun="job"
        pages={useList('waiting', { subscription, category: 'JOB_RUNNING' })}
        columns={[
          EVENT,
          { ...LAST_ERROR, name: 'Job' },
          SUBSCRIPTION,
          { name: 'Next poll', cell: ({ dueAt }) => <Time at={dueAt} /> },
        ]}
        keyOf={keyOf}
        empty={
          <Empty icon={Timer} title="No job is running">
            One that <code>tx.job</code> has started shows here between its polls.
          </Empty>
        }
      />
    </Panel>
  );
}
