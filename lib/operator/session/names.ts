// Names that a person carries between the command and the console, so both must spell them alike.

/** An aggregate, as its events name it. */
export interface AggregateId {
  /** Such as `order`. */
  readonly type: string;
  /** Unique among the aggregates of its type. */
  readonly id: string;
}

export function aggregateName({ type, id }: AggregateId): string {
  return `${type.replaceAll('/', '%2F')}/${id}`;
}

export function parseAggregateName(text: string): AggregateId | undefined {
  const [, type, id] = /^([^/]+)\/(.+)$/s.exec(text) ?? [];
  return type && id ? { type: type.replaceAll('%2F', '/'), id } : undefined;
}

/** As a shell takes it, in a command that a person will copy. */
export function quoted(text: string): string {
  return /^[\w@%:./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Such as `2 to 4, 7`. */
export function versionsText(ranges: readonly { readonly from?: number; readonly to: number }[]): string {
  return ranges.map(({ from, to }) => (from === to ? to : `${from ?? 'up'} to ${to}`)).join(', ');
}
