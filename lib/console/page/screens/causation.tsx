import type { JSX } from 'preact';
import type { CausalEvent, Causation as Report } from '../../../operator/look/causation.js';
import type { ShowOptions } from '../../../operator/look/show.js';
import { eventAddress } from '../address.js';
import { Panel, Time } from '../components/basics.js';
import { DeliveryBadges, StateBadge } from '../components/events.js';
import { Loaded, Omissions } from '../components/states.js';
import { useRead } from '../queries.js';

function Branch({ event, current }: { event: CausalEvent; current: string }): JSX.Element {
  const { eventId, eventType, status, deliveries, caused } = event;
  const isCurrent = eventId === current;
  return (
    <li>
      <div class={isCurrent ? 'node current' : 'node'}>
        <span class="line">
          <a class="name" href={eventAddress(event)} aria-current={isCurrent ? 'page' : undefined}>
            {eventType ?? eventId}
          </a>
          <span class="muted">
            <Time at={event.availableAt} />
          </span>
        </span>
        {status && status !== 'published' ? (
          <span>
            <StateBadge state={event.overdue ? 'overdue' : status} />
          </span>
        ) : (
          <DeliveryBadges deliveries={deliveries} />
        )}
      </div>
      {caused.length > 0 && (
        <ul class="branches" aria-label={`Caused by ${eventType ?? eventId}`}>
          {caused.map((each) => (
            <Branch key={each.eventId} event={each} current={current} />
          ))}
        </ul>
      )}
    </li>
  );
}

function searchedIn({ searched }: Report): string | false {
  return searched.length > 0 && `What it caused was looked for in its ${searched.join(' and its ')}.`;
}

export function Causation({ eventId, options }: { eventId: string; options: ShowOptions }): JSX.Element {
  const query = useRead('causation', eventId, options);
  return (
    <Panel title="What caused it, and what it caused" note={query.data && searchedIn(query.data)}>
      <Omissions list={query.data?.omissions} />
      <Loaded query={query} what="related events">
        {({ root }) => (
          <div class="canvas">
            <ul class="tree">
              <Branch event={root} current={eventId} />
            </ul>
          </div>
        )}
      </Loaded>
    </Panel>
  );
}
