import { Archive, History } from 'lucide-preact';
import type { JSX } from 'preact';
import type { ArchiveStatus } from '../../../operator/history/archives.js';
import type { BackfillProgress } from '../../../operator/history/backfill-progress.js';
import { Badge, LiveBadge, Panel, ProgressBar, ScreenHeading, Time, type Tone } from '../components/basics.js';
import { CorrectionBadge } from '../components/events.js';
import { Empty, Loaded } from '../components/states.js';
import { type Column, Table } from '../components/table.js';
import { capitalized, clockTime, counted, number } from '../format.js';
import { read, STATUS_POLL_MS, useIsCurrent, useOverview, useQuery, useRead } from '../queries.js';

/** By the status, which is read again and again. */
function Archiver({ outbox }: { outbox: string }): JSX.Element {
  const query = useOverview();
  const current = useIsCurrent(query);
  const archiver = query.data?.status.outboxes.find((each) => each.outbox === outbox)?.archiver;
  if (!archiver) return <Badge tone="warn">Unknown</Badge>;
  const { ok, catchingUp, archivedUntil } = archiver;
  return (
    <span class="stack">
      <span>
        <LiveBadge current={current} tone={ok ? (catchingUp ? 'info' : 'good') : 'bad'}>
          {ok ? (catchingUp ? 'Catching up' : 'Running') : 'Behind'}
        </LiveBadge>
      </span>
      {archivedUntil && <span class="muted">Up to {clockTime(archivedUntil)}</span>}
      {!ok && <span class="muted">Its log says why.</span>}
    </span>
  );
}

const ARCHIVE_COLUMNS: readonly Column<ArchiveStatus>[] = [
  { name: 'Outbox', cell: ({ outbox }) => <span class="name">{outbox}</span> },
  {
    name: 'Archiver',
    cell: ({ outbox }) => <Archiver outbox={outbox} />,
  },
  {
    name: 'Holds',
    cell: ({ days, firstDay, lastDay }) => (
      <span class="stack">
        {days === 0 ? 'Nothing yet' : counted(days, 'day')}
        <span class="muted">{[...new Set([firstDay, lastDay])].join(' to ')}</span>
      </span>
    ),
  },
  { name: 'Last written', cell: ({ lastWrittenAt }) => <Time at={lastWrittenAt} /> },
  { name: 'Location', kind: 'wide', cell: ({ location }) => <code>{location}</code> },
];

const BACKFILL_STATES: Record<BackfillProgress['state'], readonly [Tone, string]> = {
  starting: ['info', 'Once the subscription is two leases old'],
  running: ['info', ''],
  waiting: ['info', 'For its queue to drain'],
  stopped: ['warn', 'The same command resumes it'],
  done: ['good', 'All sent; the queue may still hold some'],
};

function Position({ backfill }: { backfill: BackfillProgress }): JSX.Element {
  const { subscription, correction, state, source, objectsRead, objects, day, skipped } = backfill;
  const inArchive = `${number(objectsRead)} of ${counted(objects, 'object')}${day ? `, up to ${day}` : ''}`;
  const done = state === 'done';
  return (
    <span class="stack">
      <ProgressBar
        label={`${correction ?? 'Backfill'} at ${subscription}`}
        value={done ? 1 : objectsRead}
        total={done ? 1 : objects || 1}
      />
      <span class="muted">
        {done && objects === 0 ? 'All from the table' : source === 'table' && !done ? 'In the table' : inArchive}
      </span>
      {skipped > 0 && (
        <span>
          <Badge tone="bad">{number(skipped)} unreadable, and left out</Badge>
        </span>
      )}
    </span>
  );
}

const backfillColumns = (current: boolean): Column<BackfillProgress>[] => [
  {
    name: 'Subscription',
    cell: ({ subscription, correction, actor, startedAt }) => (
      <span class="stack">
        <span class="name">{subscription}</span>
        <CorrectionBadge of={{ correction }} />
        <span class="muted">
          {actor}, <Time at={startedAt} />
        </span>
      </span>
    ),
  },
  {
    name: 'State',
    cell: ({ state }) => (
      <span class="stack">
        <span>
          <LiveBadge current={current || state === 'done'} tone={BACKFILL_STATES[state][0]}>
            {capitalized(state)}
          </LiveBadge>
        </span>
        <span class="muted">{BACKFILL_STATES[state][1]}</span>
      </span>
    ),
  },
  { name: 'Progress', kind: 'wide', cell: (backfill) => <Position backfill={backfill} /> },
  { name: 'Sent', kind: 'number', cell: ({ sent }) => number(sent) },
  { name: 'Updated', cell: ({ updatedAt }) => <Time at={updatedAt} /> },
];

export function HistoryScreen(): JSX.Element {
  const archives = useRead('archiveStatus');
  const backfills = useQuery({
    queryKey: ['aws', 'backfills'],
    queryFn: () => read('backfills'),
    refetchInterval: STATUS_POLL_MS,
  });
  const current = useIsCurrent(backfills);
  return (
    <>
      <ScreenHeading
        title="History"
        lead="The events that are kept in S3, and the consumers that are being fed from them."
      />
      <Panel
        title="Archive"
        note={
          <>
            This does not look for gaps. <code>outbox verify --archive</code> does.
          </>
        }
      >
        <Loaded query={archives} what="the archive">
          {(rows) =>
            rows.length > 0 ? (
              <Table label="Archives" columns={ARCHIVE_COLUMNS} rows={rows} />
            ) : (
              <Empty icon={Archive} title="No outbox has an archive">
                Events expire from the table. To keep them, give the Outbox construct <code>archive: true</code>.
              </Empty>
            )
          }
        </Loaded>
      </Panel>
      <Panel
        title="Backfills and corrections"
        note="The latest of each, and those that are not finished, wherever they run."
      >
        <Loaded query={backfills} what="the backfills">
          {(rows) =>
            rows.length > 0 ? (
              <Table label="Backfills" columns={backfillColumns(current)} rows={rows} />
            ) : (
              <Empty icon={History} title="None has run">
                To give a new consumer the events from before its time, run <code>outbox backfill --to NAME</code>. To
                correct what a bad deploy applied, run <code>outbox reprocess</code>.
              </Empty>
            )
          }
        </Loaded>
      </Panel>
    </>
  );
}
