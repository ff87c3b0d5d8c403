import { RefreshCw, SearchX } from 'lucide-preact';
import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { FailureGroup } from '../../../operator/index.js';
import { StopButton } from '../actions/run.js';
import { here, setParams, useParams } from '../address.js';
import { Button, Panel, ProgressBar, Select, Time } from '../components/basics.js';
import { CorrectionBadge } from '../components/events.js';
import { Empty, FaultNotice, isIncomplete, Loading, Notice, Omissions } from '../components/states.js';
import { type Column, Table } from '../components/table.js';
import { counted, number, sum } from '../format.js';
import { refresh, useOverview } from '../queries.js';
import { causeOf, GroupActions, GroupScreen } from './failure-group.js';
import { type Counting, MAX_COUNTED, useFailureGroups } from './failure-groups.js';
import { NEEDS_YOU } from './families.js';
import { FamilyHeading, type ScreenProps } from './screen.js';

/** More would not be read by anyone, and would make the page slow. */
const MAX_GROUPS_SHOWN = 200;
const PERIODS = [
  ['1', 'First failed in the last hour'],
  ['24', 'First failed in the last day'],
  ['168', 'First failed in the last week'],
] as const;

function columnsFor(largest: number): Column<FailureGroup>[] {
  return [
    {
      name: 'Cause',
      kind: 'wide',
      cell: (group) => (
        <span class="stack">
          <a class="name" href={here({ group: group.id })}>
            {causeOf(group)}
          </a>
          <code class="muted">{[group.category, group.frame].filter(Boolean).join(' · ')}</code>
          <CorrectionBadge of={group} />
        </span>
      ),
    },
    {
      name: 'Where',
      cell: ({ subscription, eventType }) => (
        <span class="stack">
          {subscription} <span class="muted">{eventType}</span>
        </span>
      ),
    },
    {
      name: 'Events',
      kind: 'number',
      cell: ({ count, waiting }) => (
        <span class="share">
          <strong>{number(count)}</strong>
          <i style={{ '--share': count / largest }} />
          {waiting > 0 && <span class="muted">{waiting === count ? 'all' : number(waiting)} waiting</span>}
        </span>
      ),
    },
    { name: 'First', cell: ({ firstAt }) => <Time at={firstAt} /> },
    { name: 'Last', cell: ({ lastAt }) => <Time at={lastAt} /> },
    { name: 'Actions', kind: 'actions', cell: (group) => <GroupActions group={group} /> },
  ];
}

function CountingState({ job, counting, report, fault }: Counting): JSX.Element | null {
  const status = useOverview().data?.status;
  // The status cannot say how many failed within a period.
  const total = job?.options.since
    ? 0
    : sum(
        status?.subscriptions ?? [],
        ({ failed = 0, waiting = 0 }) => Math.min(failed, MAX_COUNTED) + Math.min(waiting, MAX_COUNTED),
      );
  if (fault) return <FaultNotice fault={fault} />;
  if (counting && job?.result) {
    const { counted: done } = job.result;
    return (
      <Notice tone="info" action={<StopButton job={job} />}>
        Still counting: {number(done)} {total ? `of about ${number(total)}` : 'so far'}.{' '}
        {report === job.result ? 'There is more to come.' : 'These counts are the earlier ones.'}
        <ProgressBar label="Counting" value={done} total={total} />
      </Notice>
    );
  }
  if (counting || !report?.partial.length) return null;
  return (
    <Notice tone="warn" title="These counts are partial">
      Only the oldest failures at {report.partial.join(', ')} were counted, and an action covers only those. Deal with
      them and refresh, or choose a later period.
    </Notice>
  );
}

/** Groups are counted only when asked, so that what is acted on is what was seen. */
function Freshness({ report, counting }: Counting): JSX.Element | null {
  if (!report) return null;
  return (
    <>
      <span class="muted">
        Counted <Time at={report.at} />
      </span>
      <Button icon={RefreshCw} aria-disabled={counting} onClick={() => counting || refresh()}>
        {counting ? 'Counting…' : 'Count again'}
      </Button>
    </>
  );
}

interface GroupsProps {
  readonly groups: readonly FailureGroup[];
  readonly filtered: boolean;
}

function Groups({ groups, filtered }: GroupsProps): JSX.Element {
  if (groups.length === 0 && filtered) {
    return (
      <Empty icon={SearchX} title="No failure matches">
        <a href="/failures">Clear the filters</a> to see them all.
      </Empty>
    );
  }
  if (groups.length === 0) {
    return (
      <Empty title="No event has failed">
        Nor does any wait after a failure. Messages that never reached a handler are under{' '}
        <a href="/dead-letters">dead letters</a>.
      </Empty>
    );
  }
  const columns = columnsFor(groups[0]?.count ?? 1);
  return (
    <>
      <Table label="Failure groups" columns={columns} rows={groups.slice(0, MAX_GROUPS_SHOWN)} keyOf={({ id }) => id} />
      {groups.length > MAX_GROUPS_SHOWN && (
        <p class="panel-footer muted">These are the {MAX_GROUPS_SHOWN} largest. Filter to see the others.</p>
      )}
    </>
  );
}

/** A count of none is an all-clear, so it is taken again once the status has failures. */
function useRecountIfContradicted({ report, counting }: Counting): void {
  const { subscription, hours } = useParams();
  const inView = (each: { subscription: string }): boolean => !subscription || each.subscription === subscription;
  const failed = sum(useOverview().data?.status.subscriptions.filter(inView) ?? [], (each) => each.failed);
  const none = !hours && report?.partial.length === 0 && !report.groups.some(inView);
  useEffect(() => void (none && failed > 0 && !counting && refresh()), [none, failed]);
}

export function FailuresScreen({ about }: ScreenProps): JSX.Element {
  const { subscription, type, category, hours, group } = useParams();
  const counting = useFailureGroups(Number(hours) || 0);
  useRecountIfContradicted(counting);
  const { groups: all, partial = [] } = counting.report ?? {};
  const omissions = counting.report?.omissions.filter(({ advice }) => advice.code !== 'count-partial');
  if (group) {
    return (
      <GroupScreen group={all?.find(({ id }) => id === group)} counting={counting}>
        <CountingState {...counting} />
        <Omissions list={omissions} />
      </GroupScreen>
    );
  }
  const wanted = { subscription, eventType: type, category };
  const groups = all?.filter((each) =>
    Object.entries(wanted).every(([name, value]) => !value || each[name as keyof typeof wanted] === value),
  );
  const choicesOf = (name: 'eventType' | 'category'): string[] =>
    [...new Set(all?.flatMap((each) => each[name] ?? []))].sort();
  const isWhole =
    !counting.fault && !isIncomplete(omissions) && partial.every((name) => subscription && name !== subscription);
  const title = groups?.length
    ? `${counted(
        sum(groups, ({ count }) => count),
        'event',
      )} in ${counted(groups.length, 'group')}`
    : 'Groups';
  return (
    <>
      <FamilyHeading about={about} family={NEEDS_YOU} />
      <div class="filters">
        <Select
          label="Event type"
          any="All types"
          value={type}
          choices={choicesOf('eventType')}
          onChoose={(value) => setParams({ type: value })}
        />
        <Select
          label="Category"
          any="All categories"
          value={category}
          choices={choicesOf('category')}
          onChoose={(value) => setParams({ category: value })}
        />
        <Select
          label="Period"
          any="Any time"
          value={hours}
          choices={PERIODS}
          onChoose={(value) => setParams({ hours: value })}
        />
      </div>
      <CountingState {...counting} />
      <Omissions list={omissions} />
      {(counting.counting || (groups && (groups.length > 0 || isWhole))) && (
        <Panel
          title={title}
          note="By cause. Those that are waiting will also be tried again by themselves."
          actions={<Freshness {...counting} />}
        >
          {groups?.length || (groups && !counting.counting) ? (
            <Groups groups={groups} filtered={Boolean(subscription || type || category || hours)} />
          ) : (
            <Loading what="the failures" />
          )}
        </Panel>
      )}
    </>
  );
}
