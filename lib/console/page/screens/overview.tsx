import { ArrowRight, CircleAlert } from 'lucide-preact';
import type { JSX } from 'preact';
import type { Status } from '../../../operator/index.js';
import { factOf } from '../../../operator/session/advice.js';
import { resume } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { address } from '../address.js';
import { amountOf, amountText, countText } from '../amount.js';
import { Panel, ScreenHeading, Time } from '../components/basics.js';
import { Loading, Notice, Omissions } from '../components/states.js';
import { counted, duration } from '../format.js';
import { STATUS_POLL_MS, useOverview } from '../queries.js';
import { SystemMap } from './map.js';
import type { ScreenProps } from './screen.js';

/** A reading that hangs gives no error for a long while. */
const CURRENT_MS = 4 * STATUS_POLL_MS;

type Problem = Status['problems'][number];
type Step = readonly [label: string, address: string, measure?: string];

/** Where to go about a problem, and how large it is. */
function stepFor({ advice, where }: Problem, status: Status): Step | undefined {
  const outbox = status.outboxes.find((each) => each.outbox === where);
  const consumer = status.subscriptions.find((each) => each.subscription === where);
  const failures = address('/failures', { subscription: where });
  const waiting = (list: string): string => address('/waiting', { list, subscription: consumer?.subscription });
  const oldest = (seconds = 0): string => `the oldest for ${duration(seconds)}`;
  const partial = (outbox ?? consumer)?.partial;
  const amount = (count?: number): string => countText(count, partial);
  switch (advice.code) {
    case 'events-parked':
      return ['See parked events', waiting('parked'), `${amount(outbox?.parked)} parked`];
    case 'events-unpublished':
      return ['See pending events', waiting('pending'), oldest(outbox?.oldestUnpublishedSeconds)];
    case 'dead-letters': {
      const measure = counted(consumer?.deadLetters ?? 0, 'dead letter');
      return advice.hasFailures
        ? ['Find the cause', failures, measure]
        : ['See dead letters', waiting('dead-letters'), measure];
    }
    case 'undelivered':
      return ['See dead letters', waiting('dead-letters'), counted(consumer?.deliveryDeadLetters ?? 0, 'event')];
    case 'failing-too-long':
      return [
        'Find the cause',
        failures,
        `${amount(consumer?.failed)} failed, ${oldest(consumer?.oldestFailureSeconds)}`,
      ];
    case 'waiting-too-long':
      return [
        'See waiting events',
        waiting('waiting'),
        `${amount(consumer?.waiting)} waiting, ${oldest(consumer?.oldestWaitingSeconds)}`,
      ];
    case 'held-too-long':
      return [
        'See held events',
        waiting('held'),
        `${amount(consumer?.held)} held, ${oldest(consumer?.oldestHeldSeconds)}`,
      ];
    case 'effects-unknown':
      return ['See effects', waiting('effects'), `${amount(consumer?.unknownEffects)} unknown`];
    case 'sagas-overdue':
      return ['See sagas', address('/sagas', { subscription: where }), oldest(consumer?.oldestSagaSeconds)];
    case 'archiver-behind':
      return ['See the archive', '/history'];
    case 'part-unreadable':
    case 'bus-missing':
    case 'relay-not-polling':
    case 'timers-not-polling':
    case 'consumer-not-polling':
      return ['Check the wiring', '/checks'];
    default:
      return undefined;
  }
}

function NextStep({ problem, step }: { problem: Problem; step?: Step }): JSX.Element {
  if (problem.advice.code === 'consumer-paused') return <ActionButton action={resume(problem.where)} />;
  if (!step) return <code>{problem.command}</code>;
  return (
    <a class="onward" href={step[1]}>
      {step[0]} <ArrowRight />
    </a>
  );
}

/** A failure becomes a problem only when it is given up or grows old, but it is no all-clear before that. */
function NoProblems({ status }: { status: Status }): JSX.Element {
  const failed = amountOf(status.subscriptions, (each) => each.failed);
  if (failed.count > 0) {
    return (
      <Notice tone="warn" title="Nothing needs you yet">
        {amountText(failed)} {failed.count === 1 ? 'event has' : 'events have'} failed in the last hour, and may still
        succeed. <a href="/failures">Find the cause</a>.
      </Notice>
    );
  }
  return (
    <Notice tone="good" title="Nothing needs you">
      What waits is expected to move by itself. To prove that no event is missing, run the <a href="/checks">checks</a>.
    </Notice>
  );
}

function Problems({ status }: { status: Status }): JSX.Element {
  return (
    <Panel title="Needs you">
      <ul class="problems">
        {status.problems.map((problem) => {
          const step = stepFor(problem, status);
          return (
            <li key={`${problem.where} ${problem.advice.code}`}>
              <CircleAlert />
              <span class="name">{problem.where}</span>
              <span>
                {[problem, ...problem.symptoms]
                  .map((each) => factOf({ detail: each.problem, hint: each.hint }))
                  .join(' ')}
              </span>
              <span class="muted">{step?.[2]}</span>
              <NextStep problem={problem} step={step} />
            </li>
          );
        })}
      </ul>
    </Panel>
  );
}

export function OverviewScreen({ about }: ScreenProps): JSX.Element {
  const { data, error, dataUpdatedAt } = useOverview();
  const current = !error && Date.now() - dataUpdatedAt < CURRENT_MS;
  const freshness = data && (
    <span class={current ? 'live' : 'live off'}>
      {current ? 'Live' : 'Not current'}, read <Time at={data.status.at} />
    </span>
  );
  return (
    <>
      <ScreenHeading title="Overview">{freshness}</ScreenHeading>
      {!data && !error && <Loading what="the status" />}
      {data && data.status.problems.length > 0 && <Problems status={data.status} />}
      {current && data?.status.problems.length === 0 && <NoProblems status={data.status} />}
      <Omissions
        list={data?.status.omissions.filter((each) => !each.needsAttention && each.advice.code !== 'count-partial')}
      />
      {data && <SystemMap topology={about.topology} overview={data} />}
    </>
  );
}
