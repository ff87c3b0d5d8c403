import type { NewEvent, OutboxOptions, OutboxWriter, Subscription } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import type { World } from '../core/world.js';

/** What the simulation runs of release 1.0.0, by its file in that release. */
export const RELEASED_EXPORTS = {
  'lib/index.ts': ['createOutbox', 'createConsumer', 'defineEvent', 'defineSubscription', 'PermanentError'],
  'lib/relay/relay.ts': ['createRelay'],
  'lib/relay/sweeper.ts': ['createSweeper'],
  'lib/relay/eventbridge.ts': ['createEventBridgePublisher'],
  'lib/consumer/monitor.ts': ['createInboxMonitor'],
} as const;

/** The bundle fills it in, since the release's source is in git history and not in the tree. */
export const release = {} as Record<(typeof RELEASED_EXPORTS)[keyof typeof RELEASED_EXPORTS][number], Json>;

export function withoutMetadata(event: NewEvent): NewEvent {
  const { metadata, ...options } = event.options;
  return { ...event, options };
}

/** The release's writer, given events as a program for the release would make them. */
export function createReleasedOutbox(options: OutboxOptions): OutboxWriter {
  const outbox = release.createOutbox(options);
  const inner = (tx: Json) => ({
    write: tx.write,
    emit: (...events: NewEvent[]) => tx.emit(...events.map(withoutMetadata)),
  });
  return {
    commit: (input: Json) => outbox.commit({ ...input, events: input.events.map(withoutMetadata) }),
    transact: (input: Json, work: Json) => outbox.transact(input, (tx: Json) => work(inner(tx))),
  } as OutboxWriter;
}

/** The subscription as the release defines it. */
export function asReleased({ name, events, ordering }: Subscription): unknown {
  const define = ({ source, type, schemaVersion, schema }) =>
    release.defineEvent({ source, type, schemaVersion, schema });
  return release.defineSubscription({ name, ordering, events: events.map(define) });
}

/**
 * A deploy or a rollback that lasts as long as the storms, in which each invocation may be of release 1.0.0. The
 * constructs are the new ones. The release is kept from what a program written for it could not contain: sagas,
 * external events, `where`, metadata, `tx.increment` and `RetryLaterError`. It is also kept from one fault of its
 * own: it lost, without a word, what a `transact` function staged after it had ended.
 */
export class Rollout {
  constructor(private readonly world: World) {}

  /** Whether this invocation runs the release. What only measures may do so after the storms too. */
  isOld(role: string, measures = false): boolean {
    const { stormy, scenario, random } = this.world;
    const old = scenario.releaseShare > 0 && (stormy || measures) && random.chance(scenario.releaseShare);
    if (old) this.world.reach(`release 1.0.0 ran as ${role}`);
    return old;
  }
}
