import { CircleAlert } from 'lucide-preact';
import type { ComponentChildren, JSX } from 'preact';
import type { Status } from '../../../operator/index.js';
import type { Problem, Symptom } from '../../../operator/look/problems.js';
import type { FailureCause, Overview } from '../../protocol.js';
import { resume } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { address } from '../address.js';
import { adviceText, factText } from '../advice.js';
import { amountOf, amountText, countText } from '../amount.js';
import { CommandLine, Onward, Panel, ScreenHeading } from '../components/basics.js';
import { Loading, Notice } from '../components/states.js';
import { counted, duration, sum } from '../format.js';
import { useIsCurrent, useOverview } from '../queries.js';
import { Assurance } from './assurance.js';
import { causeOf } from './failure-group.js';
import { MOVES_BY_ITSELF, startOf } from './families.js';
import { SystemMap } from './map.js';
import type { ScreenProps } from './screen.js';

type Step = readonly [label: string, address: string, measure?: string];

/** Where to go about a problem, and how large it is. */
function stepFor({ advice, where, count = 0 }: Problem, status: Status): Step | undefined {
  const outbox = status.outboxes.find((each) => each.outbox === where);
  const consumer = status.subscriptions.find((each) => each.subscription === where);
  const at = (path: string): string => address(path, { subscription: consumer?.subscription });
  const oldest = (seconds = 0): string => `the oldest for ${duration(seconds)}`;
  const amount = countText(count, (outbox ?? consumer)?.partial);
  switch (advice.code) {
    case 'events-parked':
      return ['See parked events', '/parked', `${amount} parked`];
    case 'events-unpublished':
      return ['See the events', count ? '/pending' : '/scheduled', oldest(outbox?.oldestUnpublishedSeconds)];
    case 'dead-letters':
      return advice.hasFailures
        ? ['See failures', at('/failures'), counted(count, 'dead letter')]
        : ['See dead letters', at('/dead-letters'), counted(count, 'dead letter')];
    case 'undelivered':
      return ['See dead letters', at('/dead-letters'), counted(count, 'event')];
    case 'failing-too-long':
      return ['See failures', at('/failures'), `${amount} failed, ${oldest(consumer?.oldestFailureSeconds)}`];
    case 'waiting-too-long':
      return ['See waiting events', at('/waiting'), `${amount} waiting, ${oldest(consumer?.oldestWaitingSeconds)}`];
    case 'held-too-long':
      return ['See held events', at('/held'), `${amount} held, ${oldest(consumer?.oldestHeldSeconds)}`];
    case 'effects-unknown':
      return ['See effects', at('/effects'), `${amount} unknown`];
    case 'sagas-overdue':
      return ['See sagas', at('/sagas'), oldest(consumer?.oldestSagaSeconds)];
    case 'subscription-undeployed':
    case 'subscription-renamed':
      return ['See what it left', '/consumers'];
    case 'archiver-behind':
      return ['See the archive', '/history'];
    case 'verification-behind':
      return ['Verify now', address('/checks', { tab: 'verify', subscription: where })];
    default:
      return undefined;
  }
}

const symptomText = ({ problem, hint, advice }: Symptom): string => adviceText({ detail: problem, hint, advice });

interface RowProps {
  readonly where: string;
  readonly what: string;
  readonly code?: string;
  readonly symptoms: readonly Symptom[];
  readonly measure?: string;
  readonly children: ComponentChildren;
}

function Row({ where, what, code, symptoms, measure, children }: RowProps): JSX.Element {
  const following = new Map<string, string>();
  for (const { where: place, problem: detail, hint } of symptoms)
    following.set(place, `${following.get(place) ?? ''} ${factText({ detail, hint })}`);
  const placesOf = (text: string): string =>
    [...following].flatMap(([place, each]) => (each === text ? place : [])).join(', ');
  return (
    <li>
      <CircleAlert />
      <span class="name">{where}</span>
      <span class="stack">
        {what}
        {code && <code class="muted id">{code}</code>}
        {[...new Set(following.values())].map((text) => (
          <span key={text} class="muted">
            Also{placesOf(text) !== where && ` at ${placesOf(text)}`}:{text}
          </span>
        ))}
      </span>
      <span class="muted">{measure}</span>
      {children}
    </li>
  );
}

function NextStep({ problem: { advice, where, command }, step }: { problem: Problem; step?: Step }): JSX.Element {
  if (advice.code === 'consumer-paused') return <ActionButton action={resume(where)} />;
  if (step) return <Onward to={step[1]}>{step[0]}</Onward>;
  if (command === 'outbox doctor') return <Onward to="/checks">Check the wiring</Onward>;
  return <CommandLine command={command} />;
}

function ProblemRow({ problem, status }: { problem: Problem; status: Status }): JSX.Element {
  const step = stepFor(problem, status);
  return (
    <Row where={problem.where} what={symptomText(problem)} symptoms={problem.symptoms} measure={step?.[2]}>
      <NextStep problem={problem} step={step} />
    </Row>
  );
}

function FailureRow({ cause }: { cause: FailureCause }): JSX.Element {
  const { groups, count, symptoms } = cause;
  const [{ category, frame, correction }] = groups;
  const [subscription, ...others] = new Set(groups.map((group) => group.subscription).sort());
  const state = sum(groups, ({ waiting }) => waiting) === count ? 'waiting' : 'failed';
  const to = address('/failures', { subscription: others.length > 0 ? undefined : subscription, category });
  return (
    <Row
      where={[subscription, ...others].join(', ')}
      what={causeOf(groups[0])}
      code={[correction && `Correction ${correction}`, category, frame].filter(Boolean).join(' · ')}
      symptoms={symptoms}
      measure={`${amountText(cause)} ${state}`}
    >
      <Onward to={to}>See failures</Onward>
    </Row>
  );
}

function Causes({ overview: { causes, status } }: { overview: Overview }): JSX.Element {
  return (
    <Panel title="Needs you">
      <ul class="problems">
        {causes.map((cause) =>
          'groups' in cause ? (
            <FailureRow key={cause.groups[0].id} cause={cause} />
          ) : (
            <ProblemRow key={`${cause.where} ${cause.problem}`} problem={cause} status={status} />
          ),
        )}
      </ul>
    </Panel>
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
  const moving = MOVES_BY_ITSELF.lists.flatMap(({ label, amount }) =>
    amount?.(status).count ? `${amountText(amount(status))} ${label.toLowerCase()}` : [],
  );
  return (
    <Notice tone="neutral" title="Nothing needs you">
      {moving.length > 0 && (
        <>
          The rest <a href={startOf(MOVES_BY_ITSELF, status)}>moves by itself</a>: {moving.join(', ')}.
        </>
      )}
    </Notice>
  );
}

export function OverviewScreen({ about }: ScreenProps): JSX.Element {
  const query = useOverview();
  const { data, error } = query;
  const current = useIsCurrent(query);
  return (
    <>
      <ScreenHeading title="Overview" />
      {!data && !error && <Loading what="the status" />}
      {data && <Assurance status={data.status} current={current} />}
      {data && data.causes.length > 0 && <Causes overview={data} />}
      {current && data?.causes.length === 0 && <NoProblems status={data.status} />}
      {data && <SystemMap topology={about.topology} overview={data} />}
    </>
  );
}
