import { isRecord } from '../../base/checks.js';
import type { Envelope } from '../../events/envelope.js';
import { LIMITS } from '../../events/limits.js';
import { isMetadataKey } from '../../events/metadata.js';
import { joinKey } from '../../store/dynamo/keys.js';
import { CHANGE_KEYS, type ChangeOptions } from '../change/change-run.js';
import { type SagaId, sagaNamed } from '../reading/sagas.js';
import { badArgument, checkAggregate, checkFlags, checkList, checkTexts, type Keys } from '../session/arguments.js';
import type { AggregateId } from '../session/names.js';
import type { Session } from '../session/session.js';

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
  /** The states of these sagas. By default, only those of the sagas that the events reached. */
  readonly sagas?: readonly SagaId[];
  /** Only events of this source. By default, those of any source. */
  readonly source?: string;
  /** Remove the whole payload even of an event that lists its `personal` fields. Default: false. */
  readonly whole?: boolean;
  /** The most changes to make in a second. Default: 2,000. */
  readonly ratePerSecond?: number;
  /** Called before it waits for functions that may hold an earlier copy, with the wait's seconds. */
  readonly onWait?: (seconds: number) => void;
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
  'whole',
  'onWait',
];

/** One thing that an erasure was asked for. */
export interface Request {
  readonly kind: 'aggregate' | 'workflow' | 'event' | 'metadata' | 'saga';
  /** The same in every run that asks for it. */
  readonly key: string;
  /** What a report calls it. */
  readonly name: string;
}

/** As much as is known of an event, or of a saga. */
export type Described = Partial<Pick<Envelope, 'source' | 'eventId' | 'aggregate' | 'workflowId'>> & {
  readonly metadata?: unknown;
};

function metadataOf({ metadata }: EraseOptions): { key: string; values: Set<string> } | undefined {
  if (metadata === undefined) return undefined;
  const [entry, other] = isRecord(metadata) ? Object.entries(metadata) : [];
  // Someone who means both of two keys would erase whatever has either.
  if (!entry || other) throw badArgument('Give metadata values under exactly one key. Erase again for another key.');
  if (!isMetadataKey(entry[0]))
    throw badArgument('No event can have that metadata key. A key is a letter, and then letters, digits, - or _.');
  const values = [entry[1]].flat();
  checkTexts('metadata', values, LIMITS.referenceBytes);
  return { key: entry[0], values: new Set(values) };
}

/** The events and sagas that an erasure names. */
export class Selector {
  readonly #requests = new Map<string, Request>();
  readonly #metadata: ReturnType<typeof metadataOf>;

  constructor(
    session: Session,
    private readonly options: EraseOptions,
  ) {
    const { aggregates, workflowIds, ids, sagas, whole } = options;
    checkFlags({ whole });
    checkTexts('workflowIds', workflowIds);
    checkTexts('ids', ids);
    checkList('aggregates', aggregates);
    checkList('sagas', sagas);
    for (const aggregate of aggregates ?? []) {
      checkAggregate(aggregate);
      this.#add('aggregate', `${aggregate.type}/${aggregate.id}`, aggregate.type, aggregate.id);
    }
    for (const id of workflowIds ?? []) this.#add('workflow', id, id);
    for (const id of ids ?? []) this.#add('event', id, id);
    this.#metadata = metadataOf(options);
    const { key = '', values = [] } = this.#metadata ?? {};
    for (const value of values) this.#add('metadata', `${key}=${value}`, key, value);
    for (const { consumer, key } of sagas?.map((id) => sagaNamed(session, id)) ?? [])
      this.#add('saga', `${consumer.label}/${key}`, consumer.inbox.name, consumer.subscription, key);
    if (this.#requests.size === 0)
      throw badArgument('Say what to erase: aggregates, workflows, event ids, a metadata value or sagas.');
  }

  get requests(): Request[] {
    return [...this.#requests.values()];
  }

  get namesEvents(): boolean {
    return this.requests.some(({ kind }) => kind !== 'saga');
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

  /** The requests that it matches. */
  naming({ source, eventId, aggregate, workflowId, metadata }: Described): Request[] {
    if (this.options.source !== undefined && source !== this.options.source) return [];
    const key = this.#metadata?.key;
    // A foreign producer may give several values, as `where` allows.
    const values = key !== undefined && isRecord(metadata) ? [metadata[key]].flat() : [];
    return [
      eventId && this.#find('event', eventId),
      aggregate && this.#find('aggregate', aggregate.type, aggregate.id),
      workflowId && this.#find('workflow', workflowId),
      ...values.map((value) => typeof value === 'string' && this.#find('metadata', key as string, value)),
    ].filter((request) => !!request);
  }

  namingSaga(tableName: string, subscription: string, key: string): Request[] {
    return [this.#find('saga', tableName, subscription, key) ?? []].flat();
  }

  #find(kind: Request['kind'], ...parts: string[]): Request | undefined {
    return this.#requests.get(joinKey(kind, ...parts));
  }

  #add(kind: Request['kind'], name: string, ...parts: string[]): void {
    const key = joinKey(kind, ...parts);
    this.#requests.set(key, { kind, name, key: joinKey(key, this.options.source ?? '') });
  }
}
