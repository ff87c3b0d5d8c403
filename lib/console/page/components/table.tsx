import type { ComponentChildren, JSX } from 'preact';
import { counted } from '../format.js';
import type { Pages } from '../queries.js';
import { Button } from './basics.js';
import { isIncomplete, Loaded, Omissions } from './states.js';

export interface Column<Row> {
  readonly name: string;
  /** `actions` and `select` have no visible name. */
  readonly kind?: 'number' | 'wide' | 'actions' | 'select';
  readonly heading?: ComponentChildren;
  cell(row: Row): ComponentChildren;
}

interface TableProps<Row> {
  readonly label: string;
  readonly columns: readonly Column<Row>[];
  /** Keeps a row's focus with it when the rows before it go. By default, its position. */
  keyOf?(row: Row): string;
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

export function MoreRows({ pages, noun }: { pages: Pages<unknown>; noun: string }): JSX.Element {
  const shown = counted(pages.query.data?.length ?? 0, noun);
  return (
    <div class="panel-footer">
      <span class="muted" role="status">
        {pages.hasMore ? `The first ${shown}. There are more.` : shown}
      </span>
      {pages.hasMore && (
        <Button aria-disabled={pages.isFetching} onClick={() => pages.isFetching || pages.more()}>
          {pages.isFetching ? 'Reading…' : 'Show more'}
        </Button>
      )}
    </div>
  );
}

interface PagedTableProps<Row> extends TableProps<Row> {
  readonly pages: Pages<Row>;
  readonly noun: string;
  readonly empty: ComponentChildren;
}

export function PagedTable<Row>({ pages, noun, empty, ...table }: PagedTableProps<Row>): JSX.Element {
  return (
    <Loaded query={pages.query} what={table.label.toLowerCase()}>
      {(rows) => (
        <>
          <Omissions list={pages.omissions} />
          {rows.length === 0 && !isIncomplete(pages.omissions) && empty}
          {rows.length > 0 && <Table {...table} rows={rows} />}
          {rows.length > 0 && <MoreRows pages={pages} noun={noun} />}
        </>
      )}
    </Loaded>
  );
}
