import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { EventHeading } from '../../../operator/reading/describe.js';
import type { RetryOptions } from '../../../operator/repair/retry.js';
import { discard, retry } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import type { Column } from '../components/table.js';
import { number } from '../format.js';

export const identityOf = ({ source, eventId, correction }: EventHeading): string =>
  JSON.stringify([source, eventId, correction]);

export function RetryAndDiscard({ options }: { options: RetryOptions }): JSX.Element {
  return (
    <span class="actions">
      <ActionButton action={retry(options)} />
      <ActionButton action={discard(options)} />
    </span>
  );
}

/** Lets some of a table's events be ticked, and gives the buttons that act on them. */
export function useSelection<Row extends EventHeading>(
  rows: readonly Row[] | undefined,
  scope: RetryOptions,
): { column: Column<Row>; toolbar?: JSX.Element } {
  const [ticked, setTicked] = useState<ReadonlySet<string>>(new Set());
  // A row that has gone is no longer chosen, so nothing is changed unseen.
  const chosen = rows?.filter((row) => ticked.has(identityOf(row))) ?? [];
  const all = chosen.length > 0 && chosen.length === rows?.length;
  const toggle = (key: string): void =>
    setTicked(new Set(ticked.has(key) ? [...ticked].filter((each) => each !== key) : [...ticked, key]));
  const [source, otherSource] = new Set(chosen.map((row) => row.source));
  const options = { ...scope, ids: chosen.map(({ eventId }) => eventId), source: otherSource ? undefined : source };
  return {
    column: {
      name: 'Select',
      kind: 'select',
      heading: (
        <label>
          <input
            type="checkbox"
            checked={all}
            indeterminate={chosen.length > 0 && !all}
            onChange={() => setTicked(new Set(all ? [] : rows?.map(identityOf)))}
          />
          <span class="unseen">Select all that are shown</span>
        </label>
      ),
      cell: (row) => (
        <input
          type="checkbox"
          aria-label={`Select ${row.eventId}`}
          checked={ticked.has(identityOf(row))}
          onChange={() => toggle(identityOf(row))}
        />
      ),
    },
    toolbar:
      chosen.length > 0 ? (
        <>
          <span class="muted">{number(chosen.length)} selected</span>
          <RetryAndDiscard options={options} />
        </>
      ) : undefined,
  };
}
