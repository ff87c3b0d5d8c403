import { Eraser, Inbox, type LucideIcon, Send } from 'lucide-preact';
import type { ComponentChildren, JSX } from 'preact';
import type { EventReport } from '../../../operator/look/show.js';
import type { Delivery } from '../../../operator/reading/deliveries.js';
import type { OutboxEvent } from '../../../operator/reading/describe.js';
import { send } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { address, searchAddress, useParams } from '../address.js';
import { type Children, CopyButton, Facts, Onward, Panel, ScreenHeading, Time } from '../components/basics.js';
import { AggregateLink, ErrorText, meaningOf, StampText, StateBadge, stateOf, toneOf } from '../components/events.js';
import { OnRequest } from '../components/on-request.js';
import { Loaded, Omissions } from '../components/states.js';
import { Table } from '../components/table.js';
import { counted } from '../format.js';
import { read, useRead } from '../queries.js';
import { Causation } from './causation.js';
import { EFFECT_COLUMNS } from './effects.js';
import { RetryAndDiscard } from './selection.js';

interface StopProps extends Children {
  readonly icon: LucideIcon;
  readonly name: string;
  readonly state?: string;
  readonly at?: string;
  readonly actions?: ComponentChildren;
}

/** One place on an event's way. */
function Stop({ icon: Icon, name, state = 'unreadable', at, actions, children }: StopProps): JSX.Element {
  return (
    <li>
      <span class={`marker ${toneOf(state)}`}>
        <Icon />
      </span>
      <div class="stack">
        <span class="line">
          <span class="name">{name}</span> <StateBadge state={state} />
          <span class="muted">
            <Time at={at} />
          </span>
        </span>
        {children}
      </div>
      {actions}
    </li>
  );
}

function LastError({ error }: { error: Delivery['lastError'] }): JSX.Element | null {
  if (!error) return null;
  return (
    <div class="last-error">
      <ErrorText error={error} />
      <span class="muted">
        <Time at={error.at} />
      </span>
    </div>
  );
}

function OutboxStop({ event }: { event: OutboxEvent }): JSX.Element {
  const { outbox, eventId, source, attempts = 0, cancelledAt } = event;
  const status = event.overdue ? 'overdue' : event.status;
  const actions = status === 'parked' && (
    <RetryAndDiscard options={{ outbox, only: 'parked', ids: [eventId], source }} />
  );
  return (
    <Stop
      icon={Send}
      name={outbox}
      state={status}
      at={event.publishedAt ?? cancelledAt ?? event.availableAt}
      actions={actions}
    >
      <span class="muted">
        {event.unreadable ?? (cancelledAt ? 'A commit cancelled it.' : meaningOf(status ?? ''))}
        {attempts > 1 && ` ${counted(attempts, 'attempt')}.`}
      </span>
      {event.erased && <span class="muted">Its payload has been erased.</span>}
      {event.redacted && <span class="muted">Its personal fields have been erased.</span>}
      <LastError error={event.lastError} />
      <StampText stamp={event.audit} />
    </Stop>
  );
}

type Arrival = Delivery & { readonly correction?: string };

function ConsumerStop({ delivery, report }: { delivery: Arrival; report: EventReport }): JSX.Element {
  const { subscription, state, failures, cursor, waiting, correction } = delivery;
  const { eventId, envelope, stored } = report;
  const unpublished = state === 'not-seen' && stored && stored.status !== 'published';
  const source = envelope?.source;
  const actions =
    state === 'failed' || state === 'waiting' ? (
      <RetryAndDiscard options={{ subscription, only: state, ids: [eventId], source }} />
    ) : (
      state === 'not-seen' &&
      stored?.status === 'published' && <ActionButton action={send(subscription, eventId, source)} />
    );
  return (
    <Stop
      icon={correction ? Eraser : Inbox}
      name={correction ? `Correction ${correction} at ${subscription}` : subscription}
      state={stateOf(delivery)}
      at={delivery.at}
      actions={actions}
    >
      <span class="muted">
        {unpublished ? 'It has not been published.' : meaningOf(stateOf(delivery))}
        {failures && stateOf(delivery) !== 'job' ? ` ${counted(failures, 'failed attempt')}.` : ''}
        {waiting && (
          <>
            {' '}
            The next is <Time at={waiting.dueAt} />.
          </>
        )}
        {state === 'held' && (
          <>
            {' '}
            It needs version {envelope?.aggregate?.previousVersion}, and the cursor is at {cursor ?? 'the start'}.{' '}
            <a href={address('/held', { subscription })}>See held events</a>
          </>
        )}
      </span>
      <LastError error={delivery.lastError} />
      <StampText stamp={delivery.audit} />
    </Stop>
  );
}

function Journey({ report }: { report: EventReport }): JSX.Element {
  const routed: Arrival[] = [...report.deliveries.filter(({ state }) => state !== 'not-routed'), ...report.corrections];
  const others = report.deliveries
    .filter(({ state }) => state === 'not-routed')
    .map(({ subscription }) => subscription);
  return (
    <Panel
      title="State"
      note={!report.stored && 'No outbox of these stacks has it. It has expired there, or came from elsewhere.'}
    >
      <ol class="stops">
        {report.stored && <OutboxStop event={report.stored} />}
        {routed.map((delivery) => (
          <ConsumerStop key={`${delivery.subscription} ${delivery.correction}`} delivery={delivery} report={report} />
        ))}
      </ol>
      {others.length > 0 && <p class="panel-footer muted">Not routed to {others.join(', ')}.</p>}
    </Panel>
  );
}

function Envelope({ envelope }: { envelope: NonNullable<EventReport['envelope']> }): JSX.Element {
  const { workflowId, aggregate, dataRef, trace } = envelope;
  const code = (text?: string) => text && <code>{text}</code>;
  return (
    <Panel title="Envelope">
      <Facts
        of={{
          Source: envelope.source,
          'Schema version': envelope.schemaVersion,
          Occurred: <Time at={envelope.occurredAt} exact />,
          'Scheduled for': envelope.availableAt && <Time at={envelope.availableAt} exact />,
          Aggregate: aggregate && <AggregateLink aggregate={aggregate} />,
          Workflow: workflowId && <a href={searchAddress(workflowId)}>{workflowId}</a>,
          Correlation: code(envelope.correlationId),
          Operation: code(envelope.operationId),
          Approval: code(envelope.approvalRef),
          Trace: code(trace?.traceparent ?? trace?.xray),
          'Payload in S3': code(dataRef?.uri),
        }}
      />
    </Panel>
  );
}

export function EventScreen(): JSX.Element {
  const { id: eventId = '', source, outbox } = useParams();
  const options = { source, outbox };
  const query = useRead('show', eventId, options);
  const lead = (
    <span class="line">
      <code>{eventId}</code> <CopyButton text={eventId} what="the event id" />
    </span>
  );
  return (
    <>
      <ScreenHeading title={query.data?.envelope?.eventType ?? query.data?.stored?.eventType ?? 'Event'} lead={lead}>
        {query.data?.envelope && <Onward to={searchAddress(eventId)}>See its timeline</Onward>}
      </ScreenHeading>
      <Loaded query={query} what="the event">
        {(report) => (
          <>
            <Omissions list={report.omissions} />
            <div class="split">
              <Journey report={report} />
              {report.envelope && <Envelope envelope={report.envelope} />}
            </div>
            {report.effects.length > 0 && (
              <Panel
                title="Effects"
                note="Calls to outside systems that are running or unknown, or whose result was given by hand and is not yet used."
              >
                <Table
                  label="Effects"
                  columns={EFFECT_COLUMNS.filter(({ name }) => name !== 'Event')}
                  rows={report.effects}
                />
              </Panel>
            )}
            {report.envelope && <Causation eventId={eventId} options={options} />}
            {report.envelope && (
              <OnRequest
                noun="payload"
                gone="No copy of it is left."
                read={async () => (await read('show', eventId, { ...options, payload: true })).payload}
              />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
