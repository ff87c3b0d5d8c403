import { Cloud, Inbox, type LucideIcon, Send, Waypoints, Workflow } from 'lucide-preact';
import type { ComponentChildren, JSX } from 'preact';
import type { OutboxStatus } from '../../../operator/look/counts.js';
import type { SubscriptionStatus } from '../../../operator/look/status.js';
import type { Topology } from '../../../operator/look/topology.js';
import type { Overview } from '../../protocol.js';
import { address } from '../address.js';
import { countText } from '../amount.js';
import { Badge, Panel, type Tone } from '../components/basics.js';
import { counted } from '../format.js';
import { problemsAt } from '../problems.js';
import { type Point, Trend } from './trend.js';

type Gauge = readonly [label: string, count: number | undefined, tone: Tone, address: string];

interface NodeProps {
  readonly icon: LucideIcon;
  readonly name: string;
  readonly kind: readonly (string | false | undefined)[];
  readonly alarm: boolean;
  readonly mapping?: string;
  readonly backlog?: readonly [label: string, points: readonly Point[]];
  readonly gauges?: readonly Gauge[];
  /** Counting stopped at a limit. */
  readonly partial?: boolean;
}

/** A worker has no mapping, and is taken to be polling. */
const isPolled = (mapping?: string): boolean => mapping === 'Enabled' || mapping === 'Worker';

function MappingBadge({ state }: { state?: string }): JSX.Element | null {
  if (!state || isPolled(state)) return null;
  return <Badge tone={state === 'Missing' ? 'bad' : 'warn'}>{state === 'Disabled' ? 'Paused' : state}</Badge>;
}

function MapNode({ icon: Icon, name, kind, alarm, mapping, backlog, gauges = [], partial }: NodeProps): JSX.Element {
  const shown = gauges.filter(([, count]) => count);
  return (
    <div class={alarm ? 'node alarm' : 'node'}>
      <div class="node-heading">
        <Icon />
        <span class="stack">
          <span class="name">
            {name} <MappingBadge state={mapping} />
          </span>
          <span class="muted">{kind.filter(Boolean).join(' · ')}</span>
        </span>
        {backlog && <Trend label={backlog[0]} points={backlog[1]} />}
      </div>
      {(shown.length > 0 || partial) && (
        <div class="badges">
          {shown.map(([label, count = 0, tone, to]) => (
            <a key={label} class={`badge ${tone}`} href={to}>
              {countText(count, partial)} {label}
            </a>
          ))}
          {partial && <span class="muted">Counting stopped early: there may be more.</span>}
        </div>
      )}
    </div>
  );
}

function outboxGauges(status: OutboxStatus): Gauge[] {
  return [
    ['parked', status.parked, 'bad', '/parked'],
    ['scheduled', status.scheduled, 'neutral', '/scheduled'],
  ];
}

function subscriptionGauges(status: SubscriptionStatus): Gauge[] {
  const { subscription, unknownEffects } = status;
  const to = (list: string): string => address(`/${list}`, { subscription });
  const letters = (status.deadLetters ?? 0) + (status.deliveryDeadLetters ?? 0);
  return [
    ['failed', status.failed, 'bad', to('failures')],
    [letters === 1 ? 'dead letter' : 'dead letters', letters, 'bad', to('dead-letters')],
    [unknownEffects === 1 ? 'unknown effect' : 'unknown effects', unknownEffects, 'bad', to('effects')],
    ['waiting', status.waiting, 'warn', to('waiting')],
    ['held', status.held, 'warn', to('held')],
    ['open', status.openSagas, 'info', to('sagas')],
    ['recovered', status.recovered, 'neutral', '/consumers'],
  ];
}

function Branch({ moving, children }: { moving: boolean; children: ComponentChildren }): JSX.Element {
  return <li class={moving ? 'moving' : undefined}>{children}</li>;
}

function Flow({ busArn, topology, overview }: { busArn: string; topology: Topology; overview: Overview }): JSX.Element {
  const { status, samples } = overview;
  const alarmAt = (name: string): boolean => problemsAt(status, name).length > 0;
  const pointsOf = (part: 'outboxes' | 'subscriptions', name: string): Point[] =>
    samples.flatMap(({ at, [part]: values }) =>
      Object.hasOwn(values, name) ? [{ at, value: values[name] ?? 0 }] : [],
    );
  const outboxes = topology.outboxes.filter((each) => each.busArn === busArn);
  const subscriptions = topology.subscriptions.filter((each) => each.busArns.includes(busArn));
  const statusOfOutbox = (name: string) => status.outboxes.find(({ outbox }) => outbox === name);
  const isUnread = (name: string): boolean =>
    status.omissions.some((each) => each.where === name && each.needsAttention);
  // The outputs do not say which of a subscription's buses a source publishes to, so it shows at each that has no outbox.
  const onlyBusOf = subscriptions.filter(({ busArns }) => outboxes.length === 0 || busArns.length === 1);
  const externalSources = [...new Set(onlyBusOf.flatMap((each) => each.externalSources ?? []))];
  const busMissing = outboxes.some(({ outbox }) => statusOfOutbox(outbox)?.busMissing);
  return (
    <div class="flow">
      <ul class="branches inward" aria-label="Publishers">
        {outboxes.map(({ outbox }) => {
          const now = statusOfOutbox(outbox);
          return (
            <Branch key={outbox} moving={Boolean(now?.pending) && now?.mapping === 'Enabled'}>
              <MapNode
                icon={Send}
                name={outbox}
                kind={['Outbox', now?.archiver && 'archived', isUnread(outbox) && 'partly unreadable']}
                alarm={alarmAt(outbox)}
                mapping={now?.mapping}
                backlog={isUnread(outbox) ? undefined : ['pending', pointsOf('outboxes', outbox)]}
                gauges={now && outboxGauges(now)}
                partial={now?.partial}
              />
            </Branch>
          );
        })}
        {externalSources.map((source) => (
          <li key={source}>
            <MapNode icon={Cloud} name={source} kind={['External source']} alarm={false} />
          </li>
        ))}
        {outboxes.length + externalSources.length === 0 && (
          <li>
            <div class="node absent">No outbox of these stacks publishes here.</div>
          </li>
        )}
      </ul>
      <div class="bus" title={busArn}>
        <MapNode
          icon={Waypoints}
          name="Event bus"
          kind={[busArn.replace(/^.*?event-bus\//, '')]}
          alarm={busMissing}
          mapping={busMissing ? 'Missing' : undefined}
        />
      </div>
      <ul class="branches" aria-label="Subscriptions">
        {subscriptions.map(({ subscription, types, ordering, saga }) => {
          const now = status.subscriptions.find((each) => each.subscription === subscription);
          const kind = [
            saga && 'Saga',
            counted(Object.values(types).flat().length, 'event type'),
            ordering?.mode,
            now?.mapping === 'Worker' && 'worker',
            isUnread(subscription) && 'partly unreadable',
          ];
          return (
            <Branch key={subscription} moving={isPolled(now?.mapping) && Boolean(now?.queued || now?.inFlight)}>
              <MapNode
                icon={saga ? Workflow : Inbox}
                name={subscription}
                kind={kind}
                alarm={alarmAt(subscription)}
                mapping={now?.mapping}
                backlog={isUnread(subscription) ? undefined : ['in queue', pointsOf('subscriptions', subscription)]}
                gauges={now && subscriptionGauges(now)}
                partial={now?.partial}
              />
            </Branch>
          );
        })}
        {subscriptions.length === 0 && (
          <li>
            <div class="node absent">No consumer of these stacks listens here. Add theirs with --stack.</div>
          </li>
        )}
      </ul>
    </div>
  );
}

/** Each bus, between the outboxes that publish to it and the subscriptions that it feeds. */
export function SystemMap({ topology, overview }: { topology: Topology; overview: Overview }): JSX.Element {
  const { outboxes, subscriptions } = topology;
  const buses = new Set([...outboxes.map(({ busArn }) => busArn), ...subscriptions.flatMap(({ busArns }) => busArns)]);
  return (
    <Panel title="Map" note="What waits where, and how that has moved while you watched.">
      <div class="canvas">
        {[...buses].map((busArn) => (
          <Flow key={busArn} busArn={busArn} topology={topology} overview={overview} />
        ))}
      </div>
    </Panel>
  );
}
