import { ScrollText } from 'lucide-preact';
import type { JSX } from 'preact';
import type { AuditEntry } from '../../../operator/look/lists.js';
import { type AggregateId, aggregateName } from '../../../operator/session/names.js';
import { eventAddress, searchAddress } from '../address.js';
import { Badge, Panel, Time } from '../components/basics.js';
import { Empty } from '../components/states.js';
import { type Column, PagedTable } from '../components/table.js';
import { capitalized, exactTime, number, spaced } from '../format.js';
import { useList } from '../queries.js';

type Target = Readonly<Record<string, unknown>>;

const IDS_UNFOLDED = 3;
/** These show in another column, or among the ids. */
const SHOWN_ELSEWHERE = /^(subscription|outbox|repair|ids|keys|.*LeftOff)$/;

const timeText = (time: unknown): string => exactTime(new Date(time as string).toISOString());

/** The options that do not read well as their name and value. */
const WORDS: Readonly<Record<string, (value: never) => string>> = {
  all: () => 'all',
  group: () => 'one group',
  aggregate: (aggregate: AggregateId) => aggregateName(aggregate),
  toVersion: (version: number) => `up to version ${version}`,
  since: (time: unknown) => `from ${timeText(time)}`,
  until: (time: unknown) => `up to ${timeText(time)}`,
  force: () => 'forced',
  toAll: () => 'through the bus',
  outcome: (outcome: string) => (outcome === 'done' ? 'it happened' : 'it did not happen'),
};

function valueText(value: unknown): string {
  if (typeof value !== 'object' || !value) return String(value);
  if (Array.isArray(value)) return value.map(valueText).join(' ');
  return Object.entries(value)
    .map(([name, each]) => `${name} ${valueText(each)}`)
    .join(' ');
}

function wordsOf(target: Target): string {
  const words = Object.entries(target)
    .filter(([name, value]) => value !== false && value !== null && !SHOWN_ELSEWHERE.test(name))
    .map(
      ([name, value]) =>
        WORDS[name]?.(value as never) ?? `${spaced(name)}${value === true ? '' : ` ${valueText(value)}`}`,
    );
  return capitalized(words.join(', '));
}

/** Nothing if release 1.1 cut it short. */
function parseTarget(text = '{}'): Target | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The events that it changed or, where that was not recorded, those that it was given. */
function Ids({ entry, target = {} }: { entry: AuditEntry; target?: Target }): JSX.Element | null {
  const ids = (entry.ids ?? target.ids ?? target.keys ?? []) as string[];
  const leftOff = Number((entry.ids ? entry.idsLeftOff : (target.idsLeftOff ?? target.keysLeftOff)) ?? 0);
  // The ids of a resolution are effects' keys and their events'.
  const addressOf = (id: string) => (target.keys || target.outcome ? searchAddress(id) : eventAddress({ eventId: id }));
  const links = ids.map((id) => (
    <a key={id} href={addressOf(id)}>
      <code class="id">{id}</code>
    </a>
  ));
  if (ids.length <= IDS_UNFOLDED) return <>{links}</>;
  return (
    <details>
      <summary>
        {leftOff > 0 ? `The first ${ids.length} of ${number(ids.length + leftOff)} ids` : `${ids.length} ids`}
      </summary>
      <span class="stack">{links}</span>
    </details>
  );
}

function Subject({ entry }: { entry: AuditEntry }): JSX.Element {
  const target = parseTarget(entry.target);
  return (
    <span class="stack">
      {target ? (
        wordsOf(target) || (!entry.ids?.length && !target.ids && !target.keys && entry.where)
      ) : (
        <span>
          <code class="muted">{entry.target}…</code> The rest was not recorded.
        </span>
      )}
      {entry.causes?.map(({ count, eventType, category, errorClass, frame }) => (
        <span key={`${eventType} ${category} ${errorClass} ${frame}`}>
          {number(count)} {eventType} had failed with {errorClass ?? category}
          {frame && <code class="muted"> {frame}</code>}
        </span>
      ))}
      <Ids entry={entry} target={target} />
    </span>
  );
}

function Outcome({ entry: { changed, unchanged, refused, ended, error } }: { entry: AuditEntry }): JSX.Element {
  if (changed === undefined) return <span class="muted">No count: it is still running, or its process was killed</span>;
  return (
    <span class="stack">
      <span class="line">
        {number(changed)}&nbsp;changed
        {ended === 'stopped' && <Badge tone="warn">Stopped</Badge>}
        {ended === 'failed' && <Badge tone="bad">Failed</Badge>}
      </span>
      {error && <span class="muted">{capitalized(error.replaceAll('-', ' '))}</span>}
      {Boolean(refused) && <span class="muted">{number(refused ?? 0)} refused</span>}
      {Boolean(unchanged) && <span class="muted">{number(unchanged ?? 0)} needed nothing</span>}
    </span>
  );
}

const COLUMNS: readonly Column<AuditEntry>[] = [
  {
    name: 'When',
    cell: ({ at, actor }) => (
      <span class="stack">
        <Time at={at} exact /> <span class="muted">{actor}</span>
      </span>
    ),
  },
  {
    name: 'Action',
    cell: ({ action = 'unreadable', where }) => (
      <span class="stack">
        <span class="name">{capitalized(action)}</span> <span class="muted">{where}</span>
      </span>
    ),
  },
  { name: 'On what', kind: 'wide', cell: (entry) => <Subject entry={entry} /> },
  { name: 'Why', kind: 'wide', cell: ({ reason, unreadable }) => reason ?? unreadable },
  { name: 'Outcome', cell: (entry) => !entry.unreadable && <Outcome entry={entry} /> },
];

export function AuditLog(): JSX.Element {
  return (
    <Panel title="Audit log" note="Every change made here, by the command or through the API. Newest first.">
      <PagedTable
        label="Audit log"
        noun="record"
        pages={useList('audit')}
        columns={COLUMNS}
        keyOf={({ id, where }) => `${id} ${where}`}
        empty={
          <Empty icon={ScrollText} title="Nobody has changed anything">
            Each retry, discard, skip and pause will show here.
          </Empty>
        }
      />
    </Panel>
  );
}
