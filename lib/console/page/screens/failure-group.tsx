import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { FailureGroup } from '../../../operator/index.js';
import type { FailedEvent } from '../../../operator/reading/describe.js';
import type { RetryOptions } from '../../../operator/repair/retry.js';
import { type Action, discard, retry } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { address, here } from '../address.js';
import { type Children, Facts, Panel, ScreenHeading, Time } from '../components/basics.js';
import { Empty, isIncomplete, Loading, Notice } from '../components/states.js';
import { type Column, PagedTable } from '../components/table.js';
import { capitalized, number } from '../format.js';
import { useList } from '../queries.js';
import { AGGREGATE, EVENT } from './columns.js';
import type { Counting } from './failure-groups.js';
import { identityOf, useSelection } from './selection.js';

const COLUMNS: readonly Column<FailedEvent>[] = [
  EVENT,
  AGGREGATE,
  { name: 'Last error', kind: 'wide', cell: ({ lastError }) => lastError?.message },
  { name: 'Attempts', kind: 'number', cell: ({ failures }) => failures },
  { name: 'First failed', cell: ({ since }) => <Time at={since} /> },
];

const LISTS = {
  failed: { title: 'Events', note: 'Oldest first.' },
  waiting: { title: 'Waiting events', note: 'These will be tried again by themselves.' },
};

/** A message says more than a class. What follows its first sentence is often about one event. */
export function causeOf({ message, errorClass, category }: FailureGroup): string {
  return message?.split(/(?<=\.) /)[0] || errorClass || category || 'Unreadable items';
}

function wholeOf({ subscription, group }: FailureGroup): RetryOptions {
  return { subscription, group };
}

function actionsOn(group: FailureGroup): { retryAll: Action; discardAll: Action } {
  const subject = [group.correction && `Correction ${group.correction}`, group.eventType, causeOf(group)]
    .filter(Boolean)
    .join(': ');
  const options = wholeOf(group);
  return { retryAll: { ...retry(options), subject }, discardAll: { ...discard(options), subject } };
}

export function GroupActions({ group }: { group: FailureGroup }): JSX.Element {
  const { retryAll, discardAll } = actionsOn(group);
  return (
    <span class="actions">
      <ActionButton action={retryAll} />
      <ActionButton action={discardAll} />
    </span>
  );
}

function Events({ kind, group, counting }: { kind: 'failed' | 'waiting'; group: FailureGroup; counting: boolean }) {
  // A group grows at each step of a count, and its list must not start again each time.
  const listed = useRef(group);
  if (!counting) listed.current = group;
  const total = kind === 'waiting' ? listed.current.waiting : listed.current.count - listed.current.waiting;
  const pages = useList(kind, wholeOf(listed.current), total);
  const { column, toolbar } = useSelection(pages.query.data, { subscription: group.subscription });
  return (
    <Panel {...LISTS[kind]} actions={toolbar}>
      <PagedTable
        label={`${capitalized(kind)} events`}
        noun="event"
        pages={pages}
        columns={[column, ...COLUMNS]}
        keyOf={identityOf}
        empty={
          <Empty title="None is left">
            Since they were counted, they have been applied or discarded, or now fail in another way.
          </Empty>
        }
      />
    </Panel>
  );
}

export function GroupScreen({ group, counting, children }: Children & { group?: FailureGroup; counting: Counting }) {
  const back = ['Failures', here({ group: undefined, run: undefined })] as const;
  if (!group) {
    const gone =
      !counting.counting &&
      !counting.fault &&
      counting.report?.partial.length === 0 &&
      !isIncomplete(counting.report.omissions);
    return (
      <>
        <ScreenHeading title="Failure group" back={back} />
        {children}
        {counting.counting && <Loading what="the group" />}
        {gone && (
          <Empty title="No event is in this group now">
            Its events were applied or discarded, or now fail in another way. See the <a href={back[1]}>other groups</a>
            .
          </Empty>
        )}
      </>
    );
  }
  const { subscription, count, frame, category } = group;
  const { retryAll, discardAll } = actionsOn(group);
  return (
    <>
      <ScreenHeading title={causeOf(group)} back={back}>
        <ActionButton action={discardAll}>Discard group</ActionButton>
        <ActionButton action={retryAll} look="primary">
          Retry group
        </ActionButton>
      </ScreenHeading>
      {children}
      {category === 'EFFECT_UNKNOWN' && (
        <Notice tone="info">
          A retry cannot help until you <a href={address('/effects', { subscription })}>resolve the unknown effects</a>.
        </Notice>
      )}
      <div class="panel">
        <Facts
          wide
          of={{
            Events: number(count),
            Subscription: subscription,
            'Event type': group.eventType,
            Correction: group.correction,
            Category: category && <code>{category}</code>,
            'Error class': group.errorClass && <code>{group.errorClass}</code>,
            'Thrown at': frame && <code>{frame}</code>,
            'First failure': <Time at={group.firstAt} />,
            'Last failure': <Time at={group.lastAt} />,
            Counted: <Time at={counting.report?.at} />,
          }}
        />
      </div>
      {count > group.waiting && <Events kind="failed" group={group} counting={counting.counting} />}
      {group.waiting > 0 && <Events kind="waiting" group={group} counting={counting.counting} />}
    </>
  );
}
