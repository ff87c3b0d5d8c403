import { isRecord } from '../../base/checks.js';
import type { Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import { LIMITS } from '../../events/limits.js';
import type { Identity } from '../../store/inspection.js';
import { aggregateKey } from '../../store/outbox/events.js';
import { CHANGE_KEYS, type ChangeOptions } from '../change/change-run.js';
import type { SagaId } from '../reading/sagas.js';
import { badArgument, checkAggregate, checkList, checkTexts, type Keys } from '../session/arguments.js';
import type { AggregateId } from '../session/names.js';

/** A shorter value would match parts of other words. */
const SHORTEST_HIDDEN = 4;

/** Whose data to erase, from every outbox and inbox of the stacks. An event that matches any of the four is erased. */
export interface EraseOptions extends ChangeOptions {
  /** Every event of these aggregates. */
  readonly aggregates?: readonly AggregateId[];
  /** Every event of these workflows. */
  readonly workflowIds?: readonly string[];
  /** These events. */
  readonly ids?: readonly string[];
  /** Every event whose `metadata` has one of these values under one key, such as `{ customer: ['c7', 'c9'] }`. */
  readonly metadata?: Readonly<Record<string, string | readonly string[]>>;
  /** The states of these sagas, which must be over. By default no saga's state is erased, whatever its events. */
  readonly sagas?: readonly SagaId[];
  /** Only events of this source. By default, those of any source. */
  readonly source?: string;
  /** Why, for the audit log, which keeps it for 400 days. So give a ticket's number and not a name. */
  readonly reason: string;
}

export const ERASE_KEYS: Keys<EraseOptions> = [
  ...CHANGE_KEYS,
  'aggregates',
  'workflowIds',
  'ids',
  'metadata',
  'sagas',
  'source',
];

function metadataOf({ metadata }: EraseOptions): { key: string; values: Set<string> } | undefined {
  if (metadata === undefined) return undefined;
  const [entry, other] = isRecord(metadata) ? Object.entries(metadata) : [];
  // Someone who means both of two keys would erase whatever has either.
  if (!entry || other) throw badArgument('Give metadata values under exactly one key. Erase again for another key.');
  const values = [entry[1]].flat();
  checkTexts('metadata', values, LIMITS.referenceBytes);
  return { key: entry[0], values: new Set(values) };
}

/** The events that an erasure names. */
export class Selector {
  /** What has matched nothing so far, by its kind and key, with the name that a report gives it. */
  readonly #unmatched = new Map<string, string>();
  readonly #named = new Set<string>();
  readonly #metadata: ReturnType<typeof metadataOf>;

  constructor(private readonly options: EraseOptions) {
    const { aggregates, workflowIds, ids, sagas } = options;
    checkTexts('workflowIds', workflowIds);
    checkTexts('ids', ids);
    checkList('aggregates', aggregates);
    for (const aggregate of aggregates ?? []) {
      checkAggregate(aggregate);
      this.#name(`aggregate ${aggregateKey(aggregate)}`, `${aggregate.type}/${aggregate.id}`);
    }
    for (const id of workflowIds ?? []) this.#name(`workflow ${id}`, id);
    for (const id of ids ?? []) this.#name(`event ${id}`, id);
    this.#metadata = metadataOf(options);
    for (const value of this.#metadata?.values ?? [])
      this.#name(`metadata ${value}`, `${this.#metadata?.key}=${value}`);
    checkList('sagas', sagas);
    if (!this.namesEvents && !sagas)
      throw badArgument('Say what to erase: aggregates, workflows, event ids, a metadata value or sagas.');
  }

  get namesEvents(): boolean {
    return this.#named.size > 0;
  }

  get unmatched(): string[] {
    return [...this.#unmatched.values()];
  }

  /** The options as the audit log may keep them: how many of each were named, and never which. */
  get audited(): object {
    const { aggregates, workflowIds, ids, metadata, sagas, reason, ...rest } = this.options;
    const hidden = [...(this.#metadata?.values ?? [])].filter(({ length }) => length >= SHORTEST_HIDDEN);
    return {
      ...rest,
      reason: hidden.reduce((text, value) => text.replaceAll(value, '***'), reason),
      aggregates: aggregates?.length,
      workflowIds: workflowIds?.length,
      ids: ids?.length,
      sagas: sagas?.length,
      metadata: this.#metadata && { [this.#metadata.key]: this.#metadata.values.size },
    };
  }

  /** With only an identity, only an event that is named by its id can match. */
  names(event: Identity & Partial<Envelope>): boolean {
    const { source, eventId, aggregate, workflowId, metadata } = event as typeof event & { metadata?: unknown };
    if (this.options.source !== undefined && source !== this.options.source) return false;
    const value = this.#metadata && isRecord(metadata) ? metadata[this.#metadata.key] : undefined;
    const matched = [
      `event ${eventId}`,
      aggregate && `aggregate ${aggregateKey(aggregate)}`,
      workflowId && `workflow ${workflowId}`,
      typeof value === 'string' && `metadata ${value}`,
    ].filter((key) => key && this.#named.has(key)) as string[];
    for (const key of matched) this.#unmatched.delete(key);
    return matched.length > 0;
  }

  /** An erased event has lost its metadata, so any of them may be one that an earlier run of this erasure left half done. */
  mayHaveErased(envelope: Envelope): boolean {
    return this.#metadata !== undefined && isErased(envelope);
  }

  #name(key: string, name: string): void {
    this.#named.add(key);
    this.#unmatched.set(key, name);
  }
}
