import { ownTypesOf } from '../../events/routing.js';
import { say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import type { Omissions } from '../session/omissions.js';
import type { Consumer } from '../session/session.js';
import type { HistoryFilter } from './history-filter.js';

export function takesOnlyExternal(consumer: Consumer): boolean {
  return Object.keys(ownTypesOf(consumer)).length === 0;
}

/** For an operation that reads an outbox's history for one subscription. */
export function checkHasHistory(consumer: Consumer): void {
  if (takesOnlyExternal(consumer)) {
    throw advisedError(
      'INVALID_ARGUMENT',
      say(
        { code: 'only-external', subscription: consumer.label },
        `${consumer.label} takes only external events, and no outbox keeps those. Their producer, or an EventBridge archive, can send them again.`,
        'For those that failed, run outbox redrive.',
      ),
    );
  }
}

/** No outbox keeps external events. Nobody can change that, so it needs no attention. */
export function noteExternal(
  consumers: readonly Consumer[],
  { source, types }: Pick<HistoryFilter, 'source' | 'types'>,
  omissions: Omissions,
): void {
  for (const consumer of consumers) {
    const asked = (consumer.external ?? []).filter(
      (each) => (source ?? each.source) === each.source && (!types || types.includes(each.type)),
    );
    const sources = [...new Set(asked.map((each) => each.source))];
    if (sources.length === 0) continue;
    const fact = `Its external events, of ${sources.join(', ')}, are not covered, since no outbox keeps them.`;
    omissions.add(consumer, say({ code: 'external-not-covered', sources }, fact), false);
  }
}
