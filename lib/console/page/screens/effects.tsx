import type { JSX } from 'preact';
import type { EffectRecord } from '../../../operator/reading/describe.js';
import { correct, resolve } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { eventAddress, searchAddress, useParams } from '../address.js';
import { CopyButton, Panel, Time } from '../components/basics.js';
import { StampText, StateBadge } from '../components/events.js';
import { Empty } from '../components/states.js';
import { type Column, PagedTable } from '../components/table.js';
import { useList } from '../queries.js';
import { SUBSCRIPTION } from './columns.js';

function Remedy({ effect }: { effect: EffectRecord }): JSX.Element | null {
  if (effect.status === 'unknown') return <ActionButton action={resolve(effect)} />;
  return effect.status === 'done' && effect.audit ? <ActionButton action={correct(effect)} /> : null;
}

export const EFFECT_COLUMNS: readonly Column<EffectRecord>[] = [
  {
    name: 'Effect',
    cell: ({ name, status, retryingUntil, audit }) => (
      <span class="line">
        <span class="name">{name}</span> <StateBadge state={status} />
        {retryingUntil && (
          <span class="muted">
            The consumer may settle it by itself. That ends <Time at={retryingUntil} />.
          </span>
        )}
        <StampText stamp={audit} />
      </span>
    ),
  },
  {
    name: 'Key',
    cell: ({ key }) => (
      <span class="line tight">
        <a class="cut" href={searchAddress(key)} title={key}>
          <code>{key}</code>
        </a>
        <CopyButton text={key} what="the key" />
      </span>
    ),
  },
  {
    name: 'Event',
    cell: (effect) =>
      effect.eventId && (
        <a href={eventAddress(effect)}>
          <code class="id">{effect.eventId}</code>
        </a>
      ),
  },
  SUBSCRIPTION,
  { name: 'First attempt', cell: ({ firstAttemptAt }) => <Time at={firstAttemptAt} /> },
  { name: 'Actions', kind: 'actions', cell: (effect) => <Remedy effect={effect} /> },
];

export function Effects(): JSX.Element {
  const { subscription } = useParams();
  return (
    <Panel
      title="Unknown effects"
      note={
        <>
          A call to an outside system got no answer. Look up its key at the provider, and record what happened. For many
          at once, run <code>outbox effect resolve --all</code>. A wrong result is corrected on its event’s page.
        </>
      }
    >
      <PagedTable
        label="Unknown effects"
        noun="effect"
        pages={useList('effects', { subscription })}
        columns={EFFECT_COLUMNS}
        keyOf={({ key }) => key}
        empty={
          <Empty title="No effect is unknown">
            Every call to an outside system has a known outcome, or is running.
          </Empty>
        }
      />
    </Panel>
  );
}
