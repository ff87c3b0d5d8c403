import { ownTypesOf } from '../../events/routing.js';
import { TIMEOUT_SOURCE } from '../../events/saga-timeouts.js';
import { scanPublished } from '../../store/outbox/history.js';
import { outboxTablesOn } from '../../transport/wiring.js';
import { type Statement, say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import type { Omissions } from '../session/omissions.js';
import { feeds } from '../session/scope.js';
import type { Consumer, Outbox, Session } from '../session/session.js';
import type { HistoryFilter } from './history-filter.js';

/** Of up to 1,000 items or 1 MB each. */
const SAMPLE_PAGES = 5;

type Filter = Pick<HistoryFilter, 'source' | 'types'>;

/** For an operation that reads the outboxes' history. */
export function requireOutboxes({ outboxes }: Session): void {
  if (outboxes.length > 0) return;
  throw advisedError(
    'NOT_FOUND',
    say('no-outbox-in-view', "The events' outbox is not in these stacks.", 'Add its stack with --stack.'),
  );
}

export function outboxNotInView({ label: subscription }: Consumer): Statement {
  return say(
    { code: 'outbox-not-in-view', subscription },
    `${subscription} was not compared: its outbox is in another stack.`,
    'Add that with --stack.',
  );
}

function otherOutboxes(tables: readonly string[], sources: readonly string[]): Statement {
  const unaccounted = sources.length > 0 ? `No outbox in these stacks accounts for ${sources.join(', ')}. ` : '';
  return say(
    { code: 'other-outboxes', tables, sources },
    `${unaccounted}The bus has outboxes that were not read, with the tables ${tables.join(', ')}.`,
    'Add their stacks with --stack.',
  );
}

function sourcesUnseen(sources: readonly string[], busChecked: boolean): Statement {
  const advice = { code: 'sources-unseen', sources, busChecked };
  const fact = `No matching event of ${sources.join(', ')} is in these stacks.`;
  if (busChecked) return say(advice, `${fact} The bus shows no other outbox.`);
  return say(
    advice,
    `${fact} The bus could not be searched for other outboxes, which takes events:ListRules.`,
    'If another stack publishes them, add it with --stack. If they are only quiet, pick the others with --source.',
  );
}

/**
 * Whether the outboxes in view account for the sources that the subscriptions take. An outbox does not declare its
 * sources, so only its events show them. A source without events counts as quiet only if the bus shows no other outbox.
 */
export class Coverage {
  readonly #seen = new Set<string>();

  constructor(
    private readonly session: Session,
    private readonly omissions: Omissions,
  ) {}

  see({ busArn }: Outbox, source: string | undefined): void {
    if (source !== undefined) this.#seen.add(`${busArn} ${source}`);
  }

  /** With `nameQuiet`, it names the sources without events even where the bus has no other outbox. */
  async report(filter: Filter, nameQuiet: boolean): Promise<void> {
    const { session, omissions } = this;
    const buses = new Set(session.outboxes.map((outbox) => outbox.busArn));
    for (const consumer of session.consumers) {
      if (!Object.keys(ownTypesOf(consumer)).some((source) => (filter.source ?? source) === source)) continue;
      // A second bus may have outboxes too, though none is in view.
      if (session.outboxes.some((outbox) => feeds(outbox, consumer)))
        for (const arn of consumer.busArns) buses.add(arn);
      else omissions.add(consumer, outboxNotInView(consumer));
    }
    for (const busArn of buses) {
      const named = session.allOutboxes.filter((outbox) => outbox.busArn === busArn);
      // A role from before this check, or a bus in another account, cannot list rules.
      const onBus = await outboxTablesOn(session.eventBridge(), busArn).catch(() => undefined);
      const tables = (onBus ?? []).filter((table) => !named.some(({ tableName }) => tableName === table));
      if (tables.length > 0 || !onBus) await this.#sample(named, filter);
      // A saga may never have had a timeout fall due, which matters only if another outbox could hold some.
      const alone = onBus !== undefined && tables.length === 0;
      const sources = this.#unseenOn(busArn, filter).filter((source) => !alone || source !== TIMEOUT_SOURCE);
      if (tables.length > 0) omissions.add(undefined, otherOutboxes(tables, sources), sources.length > 0);
      else if (sources.length > 0 && (!onBus || (nameQuiet && named.length > 0))) {
        omissions.add(undefined, sourcesUnseen(sources, onBus !== undefined), !onBus);
      }
    }
  }

  #unseenOn(busArn: string, { source, types }: Filter): string[] {
    const isSeen = (each: string, on: readonly string[]): boolean => on.some((bus) => this.#seen.has(`${bus} ${each}`));
    const consumers = this.session.consumers.filter(({ busArns }) => busArns.includes(busArn));
    if (source !== undefined) {
      return isSeen(source, [busArn, ...consumers.flatMap(({ busArns }) => busArns)]) ? [] : [source];
    }
    const unseen = consumers.flatMap((consumer) =>
      Object.entries(ownTypesOf(consumer))
        .filter(
          ([each, names]) => (!types || names.some((name) => types.includes(name))) && !isSeen(each, consumer.busArns),
        )
        .map(([each]) => each),
    );
    return [...new Set(unseen)];
  }

  /** The filters may have left out every event of a source that an outbox does publish. */
  async #sample(outboxes: readonly Outbox[], filter: Filter): Promise<void> {
    for (const outbox of outboxes) {
      const pages = this.omissions.pages(outbox, 'table', scanPublished(outbox.table, 0, Number.MAX_SAFE_INTEGER));
      for (let left = SAMPLE_PAGES; left > 0 && this.#unseenOn(outbox.busArn, filter).length > 0; left--) {
        const { done, value } = await pages.next();
        if (done) break;
        for (const { envelope } of value) this.see(outbox, envelope?.source);
      }
    }
  }
}
