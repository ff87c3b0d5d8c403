import type { JSX } from 'preact';
import type { Delivery } from '../../../operator/reading/deliveries.js';
import type { EventHeading, LastError, Stamp } from '../../../operator/reading/describe.js';
import { aggregateName } from '../../../operator/session/names.js';
import { eventAddress, searchAddress } from '../address.js';
import { factText } from '../advice.js';
import { capitalized } from '../format.js';
import { Badge, Time, type Tone } from './basics.js';

/** The states of an event at its outbox and at a consumer, and of an effect. */
const STATES: Readonly<Record<string, readonly [tone: Tone, meaning: string]>> = {
  published: ['good', 'The bus took it.'],
  pending: ['info', 'The relay is publishing it.'],
  scheduled: ['info', 'Its time has not come.'],
  set: ['info', 'Its time has not come.'],
  overdue: ['bad', 'Its time has passed, and it has not been handled.'],
  parked: ['bad', 'The relay gave up, and nothing will try again until you do.'],
  applied: ['good', 'The handler’s changes were committed.'],
  passed: [
    'neutral',
    'No handler ran. The type is not this consumer’s, the event was erased, or a middleware skipped it.',
  ],
  stale: ['neutral', 'A later version had been applied.'],
  discarded: ['neutral', 'It was given up for good.'],
  failed: ['bad', 'It has failed, and is not yet applied.'],
  waiting: ['warn', 'It waits in the inbox, and will be tried again by itself.'],
  held: ['warn', 'It waits for an earlier version.'],
  skipped: ['warn', 'The cursor went past without it.'],
  settled: ['good', 'The cursor is past it.'],
  forgotten: ['neutral', 'It is older than the inbox remembers.'],
  'not-seen': ['info', 'It has not arrived. It may be in a queue, or lost on its way.'],
  'not-routed': ['neutral', 'This subscription does not take it.'],
  missing: ['bad', 'It was published, and never arrived.'],
  unreadable: ['bad', 'Its item is corrupt, or of a newer format.'],
  unknown: ['bad', 'Nobody knows whether it happened.'],
  running: ['info', 'A worker is running it.'],
  job: ['info', 'Its handler waits for a job, and will ask again by itself.'],
};

export const toneOf = (state: string): Tone => STATES[state]?.[0] ?? 'neutral';
export const meaningOf = (state: string): string => STATES[state]?.[1] ?? '';

/** A job's wait is stored as a failure is, and is none. */
export const isJob = (error: Cause | undefined): boolean => error?.category === 'JOB_RUNNING';

export function stateOf({ state, lastError }: Delivery): string {
  return state === 'waiting' && isJob(lastError) ? 'job' : state;
}

export function StateBadge({ state = 'unreadable' }: { state?: string }): JSX.Element {
  return <Badge tone={toneOf(state)}>{capitalized(state.replace('-', ' '))}</Badge>;
}

/** An event's state at each subscription that takes it. */
export function DeliveryBadges({ deliveries }: { deliveries: readonly Delivery[] }): JSX.Element {
  return (
    <span class="badges">
      {deliveries
        .filter(({ state }) => state !== 'not-routed')
        .map((delivery) => (
          <Badge key={delivery.subscription} tone={toneOf(stateOf(delivery))}>
            {delivery.subscription}: {stateOf(delivery).replace('-', ' ')}
          </Badge>
        ))}
    </span>
  );
}

export function CorrectionBadge({ of: { correction } }: { of: { correction?: string } }): JSX.Element | null {
  if (!correction) return null;
  return (
    <span>
      <Badge>Correction {correction}</Badge>
    </span>
  );
}

export function EventLink({ event }: { event: Partial<EventHeading> }): JSX.Element {
  const { eventId, eventType, unreadable } = event;
  const name = <span class="name">{eventType ?? (unreadable ? 'Unreadable' : 'Event')}</span>;
  return (
    <span class="stack">
      {eventId ? <a href={eventAddress(event)}>{name}</a> : name}
      <code class="muted id">{eventId}</code>
      <CorrectionBadge of={event} />
      {unreadable && <span class="muted">{unreadable}</span>}
    </span>
  );
}

export function AggregateLink({ aggregate }: Pick<EventHeading, 'aggregate'>): JSX.Element | null {
  if (!aggregate) return null;
  const name = aggregateName(aggregate);
  return (
    <span>
      <a href={searchAddress(name)}>{name}</a>
      {aggregate.version !== undefined && <span class="muted"> v{aggregate.version}</span>}
    </span>
  );
}

type Cause = Partial<Pick<LastError, 'category' | 'message' | 'errorClass' | 'frame'>>;

export function ErrorText({ error }: { error?: Cause }): JSX.Element | null {
  if (!error) return null;
  const { category, message = '', errorClass, frame } = error;
  if (isJob(error)) return <span>{factText({ detail: message })}</span>;
  return (
    <span class="stack">
      <span>{message || errorClass}</span>
      <code class="muted">{[category, frame].filter(Boolean).join(' · ')}</code>
    </span>
  );
}

export function StampText({ stamp }: { stamp?: Stamp }): JSX.Element | null {
  if (!stamp) return null;
  return (
    <span class="muted">
      {stamp.actor} ran {stamp.action} <Time at={stamp.at} />
      {stamp.reason && `: ${stamp.reason}`}
    </span>
  );
}
