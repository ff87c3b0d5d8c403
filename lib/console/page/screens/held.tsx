import type { JSX } from 'preact';
import type { HeldEvent } from '../../../operator/look/held.js';
import { versionsText } from '../../../operator/session/names.js';
import { retry, send, skip } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { eventAddress, useParams } from '../address.js';
import { factText } from '../advice.js';
import { Panel, Time } from '../components/basics.js';
import { Empty } from '../components/states.js';
import { type Column, PagedTable } from '../components/table.js';
import { useList } from '../queries.js';
import { AGGREGATE, EVENT, SUBSCRIPTION } from './columns.js';

function Gap({ held: { gap, cursor, source } }: { held: HeldEvent }): JSX.Element {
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
        {factText(gap)} {gap.next && <a href={eventAddress({ ...gap.next, source })}>See it</a>}
      </span>
      <span class="muted">
        {cursor === undefined ? 'No version is applied yet' : `Applied up to version ${cursor}`}
      </span>
    </span>
  );
}

/** What closes the gap. It is a skip only where the missing version cannot come. */
function Remedy({ held: { gap, subscription, aggregate, source } }: { held: HeldEvent }): JSX.Element | null {
  const { advice, next, missing } = gap;
  if (next && ['parked', 'failed', 'waiting', 'not-seen'].includes(next.state)) {
    const { eventId, state, version } = next;
    const only = state as 'parked' | 'failed' | 'waiting';
    const action =
      state === 'not-seen'
        ? send(subscription, eventId, source)
        : retry({ ids: [eventId], source, only, subscription: only === 'parked' ? undefined : subscription });
    return (
      <ActionButton action={action}>
        {action.verb} version {version}
      </ActionButton>
    );
  }
  if (!aggregate || advice.code === 'gap-pending' || advice.code === 'gap-none') return null;
  // No further than what is shown: if that arrives meanwhile, a later gap must not be skipped in its place.
  const toVersion = next?.version ?? missing[0]?.to;
  return <ActionButton action={skip({ subscription, aggregate, source, toVersion })} />;
}

const COLUMNS: readonly Column<HeldEvent>[] = [
  EVENT,
  AGGREGATE,
  { name: 'Waits for', kind: 'wide', cell: (held) => <Gap held={held} /> },
  SUBSCRIPTION,
  { name: 'Held since', cell: ({ since }) => <Time at={since} /> },
  { name: 'Actions', kind: 'actions', cell: (held) => <Remedy held={held} /> },
];

export function Held(): JSX.Element {
  const { subscription } = useParams();
  return (
    <Panel
      title="Held"
      note="Each is applied as soon as the version before it is. To go on without a version that is stuck, discard it."
    >
      <PagedTable
        label="Held events"
        noun="event"
        pages={useList('held', { subscription })}
        columns={COLUMNS}
        keyOf={(held) => JSON.stringify([held.subscription, held.source, held.aggregate, held.waitsFor])}
        empty={<Empty title="No event is held">No sequential consumer is missing a version.</Empty>}
      />
    </Panel>
  );
}
