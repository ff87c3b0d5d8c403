import { Search, SearchX } from 'lucide-preact';
import type { JSX } from 'preact';
import type { EventReport } from '../../../operator/look/show.js';
import type { TimelineEntry, TimelineOf } from '../../../operator/look/timeline.js';
import type { Topology } from '../../../operator/look/topology.js';
import { aggregateName, parseAggregateName } from '../../../operator/session/names.js';
import { useParams } from '../address.js';
import type { ApiError } from '../client.js';
import { Panel, ScreenHeading, Time } from '../components/basics.js';
import { AggregateLink, DeliveryBadges, EventLink, StateBadge, stateOf, toneOf } from '../components/events.js';
import { OnRequest } from '../components/on-request.js';
import { Empty, FaultNotice, isIncomplete, Loaded, Omissions } from '../components/states.js';
import { MoreRows, Table } from '../components/table.js';
import { read, usePages, useQuery } from '../queries.js';
import { EFFECT_COLUMNS } from './effects.js';
import { SAGA_COLUMNS } from './sagas.js';
import type { ScreenProps } from './screen.js';
import { identityOf } from './selection.js';

type Entry = Omit<TimelineEntry, 'outbox'>;

function worstState({ status = 'published', overdue, deliveries }: Entry): string {
  if (status !== 'published') return overdue ? 'overdue' : status;
  const states = deliveries.map(stateOf);
  return ['bad', 'warn', 'info'].flatMap((tone) => states.filter((state) => toneOf(state) === tone))[0] ?? status;
}

function Entries({ entries }: { entries: readonly Entry[] }): JSX.Element {
  return (
    <ol class="timeline">
      {entries.map((entry) => (
        <li key={identityOf(entry)}>
          <span class={`dot ${toneOf(worstState(entry))}`} />
          <EventLink event={entry} />
          <span class="stack">
            <Time at={entry.availableAt} exact />
            <AggregateLink aggregate={entry.aggregate} />
          </span>
          {entry.status && entry.status !== 'published' ? (
            <span>
              <StateBadge state={entry.overdue ? 'overdue' : entry.status} />
            </span>
          ) : (
            <DeliveryBadges deliveries={entry.deliveries} />
          )}
        </li>
      ))}
    </ol>
  );
}

function headingOf({ aggregate, workflowId }: TimelineOf): { title: string; note: string } {
  if (aggregate) return { title: `Aggregate ${aggregateName(aggregate)}`, note: 'By version.' };
  if (workflowId) return { title: `Workflow ${workflowId}`, note: 'By time.' };
  return { title: 'Timeline', note: 'It has no workflow and no aggregate, so these are the events that led to it.' };
}

function Timeline({ of }: { of: TimelineOf }): JSX.Element {
  const pages = usePages(['timeline', of], (page) => read('timelinePage', { ...of, ...page }));
  return (
    <Panel {...headingOf(of)}>
      <Loaded query={pages.query} what="the timeline">
        {(entries) => (
          <>
            <Omissions list={pages.omissions} />
            <Entries entries={entries} />
            <MoreRows pages={pages} noun="event" />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

/** A bare id is tried with each aggregate type that a subscription orders by. */
function aggregatesFor(text: string, { subscriptions }: Topology): TimelineOf[] {
  const types = new Set(subscriptions.flatMap(({ ordering }) => ordering?.aggregate ?? []));
  const aggregates = [parseAggregateName(text) ?? [], [...types].map((type) => ({ type, id: text }))].flat();
  return aggregates.map((aggregate) => ({ aggregate }));
}

/** An event with no workflow has the timeline of its aggregate, or else of its causes. */
function timelineWithout({ envelope }: EventReport): TimelineOf[] {
  if (!envelope || envelope.workflowId !== undefined) return [];
  const { eventId, source, aggregate } = envelope;
  return [aggregate ? { aggregate: { type: aggregate.type, id: aggregate.id } } : { eventId, source }];
}

const EFFECT_KEY = /^[0-9a-f]{64}$/;

/** Asks for everything that the text could be. One question that fails does not hide the answers to the others. */
async function find(text: string, topology: Topology) {
  const errors = new Map<string, ApiError>();
  const ask = <Answer,>(question: Promise<Answer>): Promise<Answer | undefined> =>
    question.catch((error: ApiError) => void (error.fault.code !== 'NOT_FOUND' && errors.set(error.message, error)));
  const withSagas = topology.subscriptions.filter(({ saga }) => saga);
  const [event, effect, found] = await Promise.all([
    ask(read('show', text)),
    EFFECT_KEY.test(text) ? ask(read('showEffect', text)) : undefined,
    Promise.all(withSagas.map(({ subscription }) => ask(read('showSaga', { subscription, key: text })))),
  ]);
  const sagas = found.filter((saga) => saga !== undefined);
  // An event and a saga each lead to the timeline of their workflow.
  const workflows = new Set([text, ...[event?.envelope, ...sagas].flatMap((each) => each?.workflowId ?? [])]);
  const all = [
    ...[...workflows].map((workflowId) => ({ workflowId })),
    ...aggregatesFor(text, topology),
    ...(event ? timelineWithout(event) : []),
  ];
  const timelines: TimelineOf[] = [...new Map(all.map((of) => [JSON.stringify(of), of])).values()];
  const firsts = await Promise.all(timelines.map((of) => ask(read('timelinePage', { ...of, limit: 1 }))));
  return {
    event,
    effect,
    sagas,
    timelines: timelines.filter((_, index) => firsts[index]?.entries.length),
    errors: [...errors.values()],
    omissions: [event, ...firsts].flatMap((answer) => answer?.omissions ?? []).filter((each) => each.needsAttention),
  };
}

function Results({ text, topology }: { text: string; topology: Topology }): JSX.Element {
  const query = useQuery({ queryKey: ['aws', 'search', text], queryFn: () => find(text, topology), staleTime: 0 });
  return (
    <Loaded query={query} what="what matches">
      {({ event, effect, sagas, timelines, errors, omissions }) => (
        <>
          {errors.map(({ fault }) => (
            <FaultNotice key={fault.message} fault={fault} />
          ))}
          <Omissions list={omissions} />
          {event && (
            <Panel title="Event">
              <Entries
                entries={[{ ...event.envelope, ...event.stored, eventId: event.eventId, deliveries: event.deliveries }]}
              />
            </Panel>
          )}
          {effect && (
            <Panel title="Effect">
              <Table label="Effect" columns={EFFECT_COLUMNS} rows={[effect]} />
            </Panel>
          )}
          {effect?.status === 'done' && (
            <OnRequest
              key={effect.audit?.id}
              noun="result"
              gone="It has none."
              read={async () =>
                (await read('showEffect', text, { subscription: effect.subscription, result: true })).result
              }
            />
          )}
          {sagas.length > 0 && (
            <Panel title={sagas.length > 1 ? 'Sagas' : 'Saga'}>
              <Table label="Sagas" columns={SAGA_COLUMNS} rows={sagas} />
            </Panel>
          )}
          {timelines.map((of) => (
            <Timeline key={JSON.stringify(of)} of={of} />
          ))}
          {!event && !effect && sagas.length + timelines.length + errors.length === 0 && !isIncomplete(omissions) && (
            <Empty icon={SearchX} title="Nothing matches">
              Give the whole id, in its own case, and an aggregate as type/id. An event may also have expired from its
              outbox, or belong to another stack.
            </Empty>
          )}
        </>
      )}
    </Loaded>
  );
}

export function SearchScreen({ about }: ScreenProps): JSX.Element {
  const { q } = useParams();
  return (
    <>
      <ScreenHeading title="Search" lead={q && <code>{q}</code>} />
      {q ? (
        <Results text={q} topology={about.topology} />
      ) : (
        <Empty icon={Search} title="Follow one thing through the system">
          In the box above, give an event id, a workflow id, an aggregate such as order/42, or the key of a saga or an
          effect. Press <kbd>/</kbd> to get there from any screen.
        </Empty>
      )}
    </>
  );
}
