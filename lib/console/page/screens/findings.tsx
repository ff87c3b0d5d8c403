import type { JSX } from 'preact';
import type { VerifyOptions } from '../../../operator/repair/verify.js';
import type { FindingGroup, Job } from '../../protocol.js';
import { repair } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { address } from '../address.js';
import { factText } from '../advice.js';
import { Onward, Panel } from '../components/basics.js';
import { Table } from '../components/table.js';
import { number } from '../format.js';
import { AGGREGATE, EVENT } from './columns.js';

interface Kind {
  readonly name: string;
  /** The list where it is dealt with, or else it is `sent` from here. */
  readonly step?: readonly [label: string, path: string] | 'sent';
}

/** By the code of a finding's advice, the most pressing first. */
const KINDS: Readonly<Record<string, Kind>> = {
  missing: { name: 'missing', step: 'sent' },
  failed: { name: 'failed', step: ['See failures', '/failures'] },
  'missing-history': { name: 'missing from its history', step: 'sent' },
  skipped: { name: 'skipped', step: 'sent' },
  passed: { name: 'passed over', step: 'sent' },
  unreadable: { name: 'unreadable' },
  held: { name: 'held', step: ['See held events', '/held'] },
  waiting: { name: 'waiting', step: ['See waiting events', '/waiting'] },
};

function Group({ group: { count, first }, job }: { group: FindingGroup; job: Job }): JSX.Element {
  const [{ advice, subscription }] = first;
  const { name, step } = KINDS[advice.code] ?? { name: advice.code };
  const title = `${number(count)} ${name} at ${subscription}`;
  const action =
    step === 'sent' ? (
      <ActionButton action={repair({ ...job.options, subscription, only: advice.code as VerifyOptions['only'] })}>
        Repair
      </ActionButton>
    ) : (
      step && <Onward to={address(step[1], { subscription })}>{step[0]}</Onward>
    );
  return (
    <Panel title={title} note={factText(first[0])} actions={action}>
      <Table label={title} columns={[EVENT, AGGREGATE]} rows={first} />
      {count > first.length && <p class="panel-footer muted">These are {first.length} of them.</p>}
    </Panel>
  );
}

/** What `verify` found, grouped by what to do about it. */
export function Findings({ job }: { job: Job }): JSX.Element {
  const rankOf = ({ first }: FindingGroup): number => Object.keys(KINDS).indexOf(first[0].advice.code);
  const groups = job.findings?.toSorted((a, b) => rankOf(a) - rankOf(b) || b.count - a.count);
  return (
    <>
      {groups?.map((group) => (
        <Group key={`${rankOf(group)} ${group.first[0].subscription}`} group={group} job={job} />
      ))}
    </>
  );
}
