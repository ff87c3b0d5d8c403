import { ScrollText } from 'lucide-preact';
import type { JSX } from 'preact';
import type { AuditEntry } from '../../../operator/look/lists.js';
import { here, useParams } from '../address.js';
import { Badge, Panel, ScreenHeading, Time } from '../components/basics.js';
import { Empty } from '../components/states.js';
import { type Column, PagedTable } from '../components/table.js';
import { number } from '../format.js';
import { useList } from '../queries.js';
import { Doctor } from './doctor.js';
import { type ScreenProps, Tabs } from './screen.js';
import { Verify } from './verify.js';

const AUDIT_COLUMNS: readonly Column<AuditEntry>[] = [
  { name: 'When', cell: ({ at }) => <Time at={at} exact /> },
  { name: 'Who', cell: ({ actor }) => actor },
  { name: 'Action', cell: ({ action }) => <Badge>{action ?? 'unreadable'}</Badge> },
  { name: 'Where', cell: ({ where }) => where },
  {
    name: 'Why, and on what',
    kind: 'wide',
    cell: ({ reason, target, unreadable }) => (
      <span class="stack">
        {reason ?? unreadable} <code class="muted">{target}</code>
      </span>
    ),
  },
  {
    name: 'Changed',
    kind: 'number',
    cell: ({ changed }) => (changed === undefined ? 'not finished' : number(changed)),
  },
];

function AuditLog(): JSX.Element {
  return (
    <Panel title="Audit log" note="Every change made here, by the command or through the API. Newest first.">
      <PagedTable
        label="Audit log"
        noun="record"
        pages={useList('audit')}
        columns={AUDIT_COLUMNS}
        empty={
          <Empty icon={ScrollText} title="Nobody has changed anything">
            Each retry, discard, skip and pause will show here.
          </Empty>
        }
      />
    </Panel>
  );
}

const VIEWS = [
  { name: 'doctor', label: 'Wiring', View: Doctor },
  { name: 'verify', label: 'Deliveries', View: Verify },
  { name: 'audit', label: 'Audit log', View: AuditLog },
] as const;

export function ChecksScreen({ about }: ScreenProps): JSX.Element {
  const { tab } = useParams();
  const shown = VIEWS.find(({ name }) => name === tab) ?? VIEWS[0];
  const tabs = VIEWS.map((each) => ({ label: each.label, address: here({ tab: each.name }), current: each === shown }));
  return (
    <>
      <ScreenHeading
        title="Checks"
        lead="Prove that the wiring works and that no event is missing, and see who changed what."
      />
      <Tabs label="Checks" tabs={tabs} />
      <shown.View about={about} />
    </>
  );
}
