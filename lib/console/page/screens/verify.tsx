import { ListChecks, Play } from 'lucide-preact';
import type { JSX } from 'preact';
import type { Finding, VerifyReport } from '../../../operator/index.js';
import type { Verification, VerifyOptions } from '../../../operator/repair/verify.js';
import { factOf } from '../../../operator/session/advice.js';
import type { Job } from '../../protocol.js';
import { repair } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { StopButton } from '../actions/run.js';
import { setParams, useParams } from '../address.js';
import { now } from '../client.js';
import { Button, Panel, ProgressBar, Select, Time } from '../components/basics.js';
import { AggregateLink, EventLink, StateBadge } from '../components/events.js';
import { Empty, FaultNotice, Notice, Omissions } from '../components/states.js';
import { type Column, Table } from '../components/table.js';
import { capitalized, counted, exactTime, HOUR, number, sum } from '../format.js';
import { useJobInAddress } from './job-in-address.js';
import { type ScreenProps, SubscriptionFilter } from './screen.js';

const PERIODS = [
  ['1', 'The last hour'],
  ['24', 'The last day'],
  ['168', 'The last week'],
] as const;
const FINE = ['done', 'inFlight', 'forgotten', 'history'];

const UNMATCHABLE: Column<Verification> = {
  name: 'Left out for lack of metadata',
  kind: 'number',
  cell: ({ withoutMetadata = 0 }) => number(withoutMetadata),
};

/** A column for each count that is not zero everywhere. */
function tallyColumns(rows: readonly Verification[]): Column<Verification>[] {
  const names = Object.keys(rows[0]?.counts ?? {}) as (keyof Verification['counts'])[];
  const used = names.filter((name) => name === 'done' || name === 'missing' || rows.some(({ counts }) => counts[name]));
  return [
    { name: 'Subscription', cell: ({ subscription }) => <span class="name">{subscription}</span> },
    {
      name: 'Compared with',
      cell: ({ outboxes }) => outboxes.join(', ') || 'Nothing: its outbox is not in these stacks',
    },
    ...used.map(
      (name): Column<Verification> => ({
        name: capitalized(name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)),
        kind: 'number',
        cell: ({ counts }) => number(counts[name]),
      }),
    ),
    ...(rows.some(({ withoutMetadata }) => withoutMetadata) ? [UNMATCHABLE] : []),
  ];
}

const FINDING_COLUMNS: readonly Column<Finding>[] = [
  { name: 'State', cell: ({ state }) => <StateBadge state={state} /> },
  { name: 'Event', cell: (finding) => <EventLink event={finding} /> },
  { name: 'Aggregate', cell: ({ aggregate }) => aggregate && <AggregateLink aggregate={aggregate} /> },
  { name: 'Subscription', cell: ({ subscription }) => subscription },
  { name: 'Meaning', kind: 'wide', cell: factOf },
];

function foundIn({ subscriptions }: VerifyReport): number {
  return sum(
    subscriptions.flatMap(({ counts }) => Object.entries(counts)),
    ([name, count]) => (FINE.includes(name) ? 0 : count),
  );
}

/** It says what it covered, since the filters above it may have been changed since. */
function Verdict({ job, report }: { job: Job; report: VerifyReport }): JSX.Element {
  const found = foundIn(report);
  const { subscription = 'every subscription', since } = job.options as VerifyOptions;
  const extent = (
    <>
      Compared <Time at={job.startedAt} />, for {subscription}
      {since !== undefined && `, from ${exactTime(new Date(since).toISOString())}`}.{' '}
      {report.interrupted && 'It was stopped, so these counts are partial.'}
    </>
  );
  if (found > 0) {
    return (
      <Notice tone="bad" title={`${number(found)} ${found === 1 ? 'delivery is' : 'deliveries are'} not done`}>
        {extent}
      </Notice>
    );
  }
  return (
    <Notice
      tone={report.ok ? 'good' : 'warn'}
      title={report.ok ? 'No event is missing' : 'Nothing was found, but not everything could be judged'}
    >
      {extent}
    </Notice>
  );
}

export function Verify({ about }: ScreenProps): JSX.Element {
  const { subscription, hours } = useParams();
  const { job, running, fault, start } = useJobInAddress('verify');
  const report = job?.result;
  const run = (): void => start({ subscription, since: Number(hours) ? now() - Number(hours) * HOUR : undefined });
  const controls = (
    <>
      <SubscriptionFilter among={about.topology.subscriptions} />
      <Select
        label="Period"
        any="All that is kept"
        value={hours}
        choices={PERIODS}
        onChoose={(value) => setParams({ hours: value })}
      />
      <Button look="primary" icon={Play} aria-disabled={running} onClick={run}>
        Verify
      </Button>
    </>
  );
  return (
    <>
      <Panel
        title="Deliveries"
        note="What outbox verify does: compares every published event with the inboxes."
        actions={controls}
      >
        {fault && <FaultNotice fault={fault} retry={false} />}
        {running && (
          <Notice tone="info" action={job && <StopButton job={job} />}>
            {counted(job?.progress.checked ?? 0, 'comparison')} so far.
            <ProgressBar label="Comparing" />
          </Notice>
        )}
        {report && <Verdict job={job} report={report} />}
        <Omissions list={report?.omissions} />
        {report && (
          <Table label="Subscriptions" columns={tallyColumns(report.subscriptions)} rows={report.subscriptions} />
        )}
        {!job && !running && !fault && (
          <Empty icon={ListChecks} title="Not verified yet">
            It scans the outbox’s whole table, so on a large one it takes time and read capacity. You can stop it.
          </Empty>
        )}
      </Panel>
      {report && report.findings.length > 0 && (
        <Panel
          title="Findings"
          note={report.findings.length < foundIn(report) && `The first ${report.findings.length}.`}
          actions={<ActionButton action={repair(job.options as VerifyOptions)} />}
        >
          <Table label="Findings" columns={FINDING_COLUMNS} rows={report.findings} />
        </Panel>
      )}
    </>
  );
}
