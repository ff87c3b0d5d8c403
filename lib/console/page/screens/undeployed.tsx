import type { JSX } from 'preact';
import type { Undeployed } from '../../../operator/look/undeployed.js';
import { CommandLine, Panel, Time } from '../components/basics.js';
import { type Column, Table } from '../components/table.js';
import { counted, number } from '../format.js';
import { useOverview } from '../queries.js';

function workOf({ failed, waiting, held, unknownEffects, openSagas }: Undeployed): string {
  const parts = [
    failed && `${number(failed)} failed`,
    waiting && `${number(waiting)} waiting`,
    held && `${number(held)} held`,
    unknownEffects && counted(unknownEffects, 'unknown effect'),
    openSagas && counted(openSagas, 'open saga'),
  ];
  return parts.filter(Boolean).join(', ') || 'Only its queue';
}

const COLUMNS: readonly Column<Undeployed>[] = [
  {
    name: 'Subscription',
    cell: ({ subscription, inbox }) => (
      <span class="stack">
        <span class="name">{subscription}</span> <span class="muted">{inbox}</span>
      </span>
    ),
  },
  { name: 'Left behind', kind: 'wide', cell: workOf },
  { name: 'Last seen', cell: ({ lastSeenAt }) => <Time at={lastSeenAt} /> },
  {
    name: 'To go on with it',
    cell: ({ subscription, renamedTo }) =>
      renamedTo ? (
        <span>
          Deploy {renamedTo} with <code>storedAs: '{subscription}'</code>
        </span>
      ) : (
        'Deploy it again'
      ),
  },
  { name: 'To give it up', cell: ({ subscription }) => <CommandLine command={`outbox retire ${subscription}`} /> },
];

export function UndeployedPanel(): JSX.Element | null {
  const rows = useOverview().data?.status.undeployed;
  if (!rows?.length) return null;
  return (
    <Panel
      title="Not deployed"
      note="These were removed or renamed. Nothing moves their work, and no other list has it."
    >
      <Table label="Subscriptions that are not deployed" columns={COLUMNS} rows={rows} />
    </Panel>
  );
}
