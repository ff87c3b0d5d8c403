import { Annotations, Stack } from 'aws-cdk-lib';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { Construct } from 'constructs';
import type { VerifiedOutbox } from '../../deployment/settings.js';
import { ownTypesOf, type Routing } from '../../events/routing.js';
import { TIMEOUT_SOURCE } from '../../events/saga-timeouts.js';
import type { OutboxSource } from '../outbox/source.js';
import { outboxesOn } from '../shared/bus-members.js';
import type { Requirement } from '../shared/requirements.js';
import type { ConsumerProps } from './props.js';

/** The outboxes that a consumer's monitor verifies. One can be made after the consumer, so the lists grow until synthesis. */
export class Sources {
  readonly outboxes: VerifiedOutbox[] = [];
  readonly tableNames: string[] = [];
  readonly #verified = new Set<OutboxSource>();

  constructor(
    private readonly consumer: Construct,
    private readonly props: ConsumerProps,
    private readonly routing: Routing,
    private readonly buses: readonly IEventBus[],
  ) {
    for (const outbox of props.outboxes ?? []) this.#add(outbox);
  }

  /** Takes an outbox of one of its buses, if the consumer's stack depends on that one's already. */
  offer(outbox: OutboxSource, isNear: boolean): void {
    const { inbox, outbox: emitsTo } = this.props;
    if (isNear || outbox === emitsTo || Stack.of(outbox) === Stack.of(inbox)) this.#add(outbox);
  }

  /** Whether every event that it takes is known to come from an outbox that is verified. */
  get isWhole(): boolean {
    return !this.routing.external && this.#gaps().length === 0;
  }

  /** Also names what nothing verifies, which is known only now. */
  requirements(): Requirement[] {
    const notes = Annotations.of(this.consumer);
    const external = new Set(this.routing.external?.map(({ source }) => source));
    if (external.size > 0) {
      notes.addInfo(`Events of ${[...external].join(', ')} come from no outbox, so their delivery is not verified.`);
    }
    const gaps = this.#gaps();
    if (gaps.length > 0 && !this.props.outboxes) {
      notes.addWarningV2(
        'dynamodb-outbox:unverified',
        `Nothing verifies the delivery of events from ${gaps.join(', ')}, so a lost one is not recovered. List ` +
          'their outboxes in outboxes, as constructs or from Outbox.fromAttributes. An empty list accepts the risk.',
      );
    }
    const here = Stack.of(this.consumer).environment;
    return [...this.#verified].map((outbox) => [
      Stack.of(outbox).environment === here,
      `${outbox.node.path} is in another account or region. Give outboxes Outbox.fromAttributes with its table's ARN.`,
    ]);
  }

  #ownSources(): string[] {
    return Object.keys(ownTypesOf(this.routing));
  }

  #add(outbox: OutboxSource): void {
    if (this.#verified.has(outbox) || this.#ownSources().length === 0) return;
    const { table, eventRetentionSeconds } = outbox;
    this.#verified.add(outbox);
    if (this.tableNames.includes(table.tableName)) return;
    this.tableNames.push(table.tableName);
    this.outboxes.push({ tableName: table.tableName, eventRetentionSeconds });
    this.props.inbox.monitorGrants.readOutbox(this.consumer, outbox);
  }

  /** The outboxes of its buses that are not verified or, if it knows of none at all, its sources. */
  #gaps(): string[] {
    const sources = this.#ownSources().filter((source) => source !== TIMEOUT_SOURCE);
    if (sources.length === 0) return [];
    const missed = outboxesOn(this.buses).filter(({ source }) => !this.#verified.has(source));
    if (missed.length > 0) return missed.map(({ source }) => source.node.path);
    return this.#verified.size === 0 ? sources : [];
  }
}
