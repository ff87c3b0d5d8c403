import { Play, Stethoscope } from 'lucide-preact';
import type { JSX } from 'preact';
import type { Check, DoctorReport } from '../../../operator/look/doctor.js';
import type { Job } from '../../protocol.js';
import { resume } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { adviceText, factText } from '../advice.js';
import { Badge, Button, Panel, ProgressBar, Time } from '../components/basics.js';
import { Empty, FaultNotice, Notice, Omissions } from '../components/states.js';
import { type Column, Table } from '../components/table.js';
import { counted, number } from '../format.js';
import { useKeptJob } from './kept-job.js';
import type { ScreenProps } from './screen.js';

function Found({ check }: { check: Check }): JSX.Element {
  const { code, subscription } = check.advice;
  if (code !== 'mapping-disabled' || typeof subscription !== 'string') return <>{adviceText(check)}</>;
  return (
    <span class="line">
      {factText(check)} <ActionButton action={resume(subscription)} />
    </span>
  );
}

const COLUMNS: readonly Column<Check>[] = [
  { name: 'Result', cell: ({ ok }) => <Badge tone={ok ? 'good' : 'bad'}>{ok ? 'Passed' : 'Failed'}</Badge> },
  { name: 'Where', cell: ({ where }) => <span class="name">{where}</span> },
  { name: 'Check', cell: ({ check }) => check },
  { name: 'Found', kind: 'wide', cell: (check) => <Found check={check} /> },
];

function Verdict({ checks, job }: Pick<DoctorReport, 'checks'> & { job: Job }): JSX.Element {
  const failed = checks.filter(({ ok }) => !ok).length;
  const title =
    failed > 0
      ? `${number(failed)} of ${counted(checks.length, 'check')} failed`
      : `All ${checks.length} checks passed`;
  return (
    <Notice tone={failed > 0 ? 'bad' : job.options.heartbeat === false ? 'neutral' : 'good'} title={title}>
      Checked <Time at={job.startedAt} />.{' '}
      {job.options.heartbeat === false && 'A heartbeat is a write, and this console is read-only.'}
    </Notice>
  );
}

export function Doctor({ about }: ScreenProps): JSX.Element {
  const { job, running, fault, start } = useKeptJob('doctor');
  const checks = job?.result?.checks ?? [];
  const run = (
    <Button look="primary" icon={Play} aria-disabled={running} onClick={() => start({ heartbeat: about.allowChanges })}>
      Check the wiring
    </Button>
  );
  return (
    <Panel
      title="Wiring"
      note="What outbox doctor does: compares the bus, rules, mappings, queues and tables with what was deployed."
      actions={run}
    >
      {fault && <FaultNotice fault={fault} retry={false} />}
      {running && (
        <Notice tone="info">
          {counted(checks.length, 'check')} done. A heartbeat may take 20 seconds.
          <ProgressBar label="Checking" />
        </Notice>
      )}
      {job?.state === 'done' && <Verdict checks={checks} job={job} />}
      <Omissions list={job?.result?.omissions} />
      {checks.length > 0 && (
        <Table label="Results" columns={COLUMNS} rows={checks.toSorted((a, b) => Number(a.ok) - Number(b.ok))} />
      )}
      {!job && !running && !fault && (
        <Empty icon={Stethoscope} title="Not checked yet">
          Run this when events do not move or had to be recovered, or after someone has changed a resource by hand.
        </Empty>
      )}
    </Panel>
  );
}
