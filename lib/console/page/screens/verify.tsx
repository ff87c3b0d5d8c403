import { ListChecks, Play } from 'lucide-preact';
import type { JSX } from 'preact';
import type { VerifyReport } from '../../../operator/index.js';
import type { Verification, VerifyOptions } from '../../../operator/repair/verify.js';
import type { Job } from '../../protocol.js';
import { StopButton } from '../actions/run.js';
import { setParams, useParams } from '../address.js';
import { now } from '../client.js';
import { Button, Panel, ProgressBar, Select, Time } from '../components/basics.js';
import { Empty, FaultNotice, Notice, Omissions } from '../components/states.js';
import { type Column, Table } from '../components/table.js';
import { capitalized, counted, exactTime, HOUR, number, spaced, sum } from '../format.js';
import { Findings } from './findings.js';
import { useKeptJob } from './kept-job.js';
import { type ScreenProps, SubscriptionFilter } from './screen.js';

const PERIODS = [
  ['1', 'The last hour'],
  ['24', 'The last day'],
  ['168', 'The last week'],
] as const;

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
        name: capitalized(spaced(name)),
        kind: 'number',
        cell: ({ counts }) => number(counts[name]),
      }),
    ),
    ...(rows.some(({ withoutMetadata }) => withoutMetadata) ? [UNMATCHABLE] : []),
  ];
}

/** It says what it covered, since the filters above it may have been changed since. */
function Verdict({ job, report }: { job: Job; report: VerifyReport }): JSX.Element {
  const found = sum(job.findings ?? [], ({ count }) => count);
  const recent = sum(report.subscriptions, ({ counts }) => counts.inFlight);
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
  const open =
    recent > 0
      ? `${number(recent)} ${recent === 1 ? 'delivery is' : 'deliveries are'} not done, and too recent to be called missing`
      : 'Nothing was found, but not everything could be judged';
  return (
    <Notice tone={report.ok ? 'good' : 'warn'} title={report.ok ? 'No event is missing' : open}>
      {extent}
    </Notice>
  );
}

export function Verify({ about }: ScreenProps): JSX.Element {
  const { subscription, hours } = useParams();
  const { job, running, fault, start } = useKeptJob('verify');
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
            The monitor does this all the time. Run it to compare a span again, or to find what the monitor does not
            send. A long span takes time and read capacity, and you can stop it.
          </Empty>
        )}
      </Panel>
      {report && <Findings job={job} />}
    </>
  );
}
