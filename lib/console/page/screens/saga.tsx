import type { JSX } from 'preact';
import type { SagaReport } from '../../../operator/look/sagas.js';
import { endSaga } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { searchAddress, useParams } from '../address.js';
import { Facts, Panel, ScreenHeading, Time } from '../components/basics.js';
import { ErrorText, EventLink, meaningOf, StampText, StateBadge, toneOf } from '../components/events.js';
import { OnRequest } from '../components/on-request.js';
import { Loaded, Notice } from '../components/states.js';
import { read, useRead } from '../queries.js';
import { SagaBadge } from './sagas.js';

/** What it has handled, and then the timeouts that are still to come. */
function Steps({ saga: { history, timeouts, steps = 0 } }: { saga: SagaReport }): JSX.Element {
  const rows = [
    ...history.map(({ step, eventId, at }) => ({ step, eventId, at, state: undefined, lastError: undefined })),
    ...timeouts.map(({ name, eventId, dueAt, ...rest }) => ({ step: `timeout ${name}`, eventId, at: dueAt, ...rest })),
  ];
  return (
    <Panel
      title="History and timeouts"
      note={steps > history.length && `The last ${history.length} of ${steps} steps.`}
    >
      <ol class="timeline brief">
        {rows.map(({ step, eventId, at, state, lastError }) => (
          <li key={eventId}>
            <span class={state ? `dot hollow ${toneOf(state)}` : 'dot good'} />
            <span class="stack">
              <EventLink event={{ eventId, eventType: step }} />
              <ErrorText error={lastError} />
              {state === 'overdue' && <span class="muted">{meaningOf(state)} Its event shows where it is.</span>}
            </span>
            <span class="stack">
              <span>
                {state && 'Due '}
                <Time at={at} /> {state && state !== 'set' && <StateBadge state={state} />}
              </span>
              <span class="muted">
                <Time at={at} exact />
              </span>
            </span>
          </li>
        ))}
      </ol>
    </Panel>
  );
}

function Details({ saga }: { saga: SagaReport }): JSX.Element {
  const { workflowId, completedAt, audit } = saga;
  return (
    <Panel title="Details">
      <Facts
        of={{
          Started: <Time at={saga.startedAt} exact />,
          'Over since': completedAt && <Time at={completedAt} exact />,
          Steps: saga.steps,
          'State version': saga.stateVersion,
          Workflow: workflowId && <a href={searchAddress(workflowId)}>{workflowId}</a>,
          'Ended by hand': audit && <StampText stamp={audit} />,
        }}
      />
    </Panel>
  );
}

export function SagaScreen(): JSX.Element {
  const { subscription = '', id: key = '' } = useParams();
  const id = { subscription, key };
  const query = useRead('showSaga', id);
  const lead = (
    <span class="line">
      A saga of {subscription} {query.data && <SagaBadge saga={query.data} />}
    </span>
  );
  return (
    <>
      <ScreenHeading title={key || 'Saga'} lead={lead} back={['Sagas', '/sagas']}>
        {query.data?.status === 'open' && <ActionButton action={endSaga(id)}>End by hand</ActionButton>}
      </ScreenHeading>
      <Loaded query={query} what="the saga">
        {(saga) => (
          <>
            {saga.unreadable && <Notice tone="bad">{saga.unreadable}</Notice>}
            <div class="split">
              <Steps saga={saga} />
              <Details saga={saga} />
            </div>
            <OnRequest
              key={saga.updatedAt}
              noun="state"
              gone={saga.erased ? 'It has been erased.' : 'It has none.'}
              read={async () => (await read('showSaga', { ...id, state: true })).state}
            />
          </>
        )}
      </Loaded>
    </>
  );
}
