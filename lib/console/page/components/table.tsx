import type { ComponentChildren, JSX } from 'preact';
import { counted, number } from '../format.js';
import type { Pages } from '../queries.js';
import { Button, ProgressBar } from './basics.js';
import { isIncomplete, Loaded, Loading, Omissions } from './states.js';

export interface Column<Row> {
  readonly name: string;
  /** `actions` and `select` have no visible name. */
  readonly kind?: 'number' | 'wide' | 'actions' | 'select';
  readonly heading?: ComponentChildren;
  cell(row: Row): ComponentChildren;
}

interface TableProps<Row> {
  readonly label: string;
  readonly columns: readonly Column<NoInfer<Row>>[];
  /** Keeps a row's focus with it when the rows before it go. By default, its position. */
  keyOf?(row: NoInfer<Row>): string;
}

export function Table<Row>({ label, columns, rows, keyOf }: TableProps<Row> & { rows: readonly Row[] }): JSX.Element {
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ name, kind, heading }) => (
            <th key={name} scope="col" class={kind}>
              {heading ?? (kind === 'actions' ? <span class="unseen">{name}</span> : name)}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf?.(row) ?? index}>
            {columns.map(({ name, kind, cell }) => (
              <td key={name} class={kind} data-name={name}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function extentOf({ query, hasMore, isFetching, total }: Pages<unknown>, noun: string): string {
  const count = query.data?.length ?? 0;
  const shown = counted(count, noun);
  if (hasMore === true) return `The first ${shown}. There are more.`;
  if (!hasMore) return isFetching ? `${shown}, being read again…` : shown;
  const found = `Found ${total ? `${number(count)} of ${number(total)}` : `${shown} so far`}.`;
  return `${found} ${isFetching ? 'Looking for more among the others…' : 'There are others to look through.'}`;
}

export function MoreRows({ pages, noun }: { pages: Pages<unknown>; noun: string }): JSX.Element {
  const { hasMore, isFetching } = pages;
  const label = hasMore === 'maybe' ? 'Look further' : 'Show more';
  return (
    <div class="panel-footer">
      <span class="muted" role="status">
        {extentOf(pages, noun)}
      </span>
      {hasMore && (
        <Button aria-disabled={isFetching} onClick={() => isFetching || pages.more()}>
          {isFetching ? 'Reading…' : label}
        </Button>
      )}
      {hasMore === 'maybe' && isFetching && <ProgressBar label="Looking" />}
    </div>
  );
}

interface PagedTableProps<Row> extends TableProps<Row> {
  readonly pages: Pages<Row>;
  readonly noun: string;
  readonly empty: ComponentChildren;
}

export function PagedTable<Row>({ pages, noun, empty, ...table }: PagedTableProps<Row>): JSX.Element {
  const isWhole = !pages.hasMore && !pages.query.error && !isIncomplete(pages.omissions);
  const what = table.label.toLowerCase();
  return (
    <Loaded query={pages.query} what={what}>
      {(rows) => (
        <>
          <Omissions list={pages.omissions} />
          {rows.length === 0 && isWhole && (pages.isFetching ? <Loading what={what} /> : empty)}
          {rows.length > 0 && <Table {...table} rows={rows} />}
          {(rows.length > 0 || pages.hasMore) && <MoreRows pages={pages} noun={noun} />}
        </>
      )}
    </Loaded>
  );
}
