import { DAY, SECOND } from '../../../lib/base/time.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import type { Json } from '../../../lib/local/wire.js';
import { isWaitingItem } from '../app/monitor.js';
import type { Service } from '../aws/network.js';
import { isJunk } from '../aws/queues.js';
import type { Process } from '../core/process.js';
import { MAX_RETRY_SECONDS, type Scenario } from '../core/scenario.js';
import type { World } from '../core/world.js';
import { BACKFILL, keptEnvelope } from './kept.js';

const ADMITTED = 'outbox-admitted';
/** As the docs have it. */
const UNANSWERED_SENDS = 3;

/** One state of a waiting event's item, and when another took its place. */
interface Version {
  readonly item: Item;
  until: number;
}

interface Story {
  readonly versions: Version[];
  /** How often the monitor has sent it. */
  sends: number;
  /** The earliest that any clock showed when a process that failed it began. */
  failingSince: number;
}

const isMonitor = ({ name }: Process) => name.startsWith('monitor');
const isKeptAsHistory = (item: Item) => item.envelope?.S.includes(BACKFILL) === true;

/** A wait lasts until its event is settled or its time is over, and no mark of a message is lost on its way through one. */
export class Waits {
  /** By subscription and event. */
  readonly #stories = new Map<string, Story>();
  /** The subscriptions and events that have had a held copy. */
  readonly #held = new Set<string>();
  readonly #allowedMs: number;

  constructor(
    private readonly world: World,
    waiting: Scenario['waiting'],
  ) {
    this.#allowedMs = waiting === 'retrying' ? MAX_RETRY_SECONDS * SECOND : DAY;
  }

  /** SQS, with the checker looking on. */
  tap(queues: Service): Service {
    const call = (action: string, input: Json, caller: Process) => {
      if (action.startsWith('SendMessage') && input.QueueUrl !== 'timers') {
        for (const { MessageBody } of input.Entries ?? [input]) this.#sent(input.QueueUrl, MessageBody, caller);
      }
      return queues.call(action, input, caller);
    };
    return { call };
  }

  watch(changes: readonly ItemChange[], caller?: Process): void {
    for (const { tableName, keys, oldItem, newItem } of changes) {
      const [kind, name, , id] = keys.pk.S.split('#');
      if (tableName !== 'inbox' || !caller) continue;
      if (kind === 'held' && newItem) {
        const { eventId } = keptEnvelope(newItem);
        this.#held.add(`${name} ${eventId}`);
        this.#checkKept(eventId, newItem, caller);
      }
      if (kind !== 'marker' || (oldItem?.kind.S !== 'failure' && newItem?.kind.S !== 'failure')) continue;
      const story = this.#stories.get(`${name} ${id}`) ?? { versions: [], sends: 0, failingSince: Infinity };
      this.#stories.set(`${name} ${id}`, story);
      for (const version of story.versions.slice(-1)) version.until = Math.min(version.until, this.world.now);
      if (newItem && isWaitingItem(newItem)) story.versions.push({ item: newItem, until: Infinity });
      if (caller.name.startsWith('operator') || newItem?.kind.S === 'marker') continue;
      if (newItem && !isMonitor(caller)) {
        story.failingSince = Math.min(story.failingSince, caller.startedAt);
        this.#checkKept(id, newItem, caller);
      }
      const why = this.#whyTooSoon(story, oldItem, newItem, caller, this.#held.has(`${name} ${id}`));
      if (why) this.world.violate('too soon', id, `${caller.name} ${why} the wait of ${id} at ${name}`);
    }
  }

  #whyTooSoon(story: Story, before: Item | undefined, after: Item | undefined, caller: Process, held: boolean) {
    if (!after) return held ? undefined : 'removed, with no held copy,';
    const { category, permanent, expired } = after.lastError.M;
    const lost = category.S === 'NOT_DELIVERED';
    // The time of a lost event counts from the monitor's find, and a consumer takes it over.
    if (lost) story.failingSince = Math.min(story.failingSince, Number(after.lastError.M.at.N));
    const until = story.failingSince + this.#allowedMs;
    if (isWaitingItem(after)) return Number(after.wait.M.until.N) < until ? 'set too early an end for' : undefined;
    const isOver = caller.system.now() >= until;
    if (expired?.BOOL && !isOver) return 'ended, with time left,';
    if (!isWaitingItem(before)) return undefined;
    this.world.reach(`wait given up by ${isMonitor(caller) ? 'the monitor' : 'a consumer'}`);
    if (!isMonitor(caller)) return permanent?.BOOL || expired?.BOOL ? undefined : 'ended, after a passing failure,';
    return story.sends >= UNANSWERED_SENDS && (lost || isOver) ? undefined : `ended, after ${story.sends} sends,`;
  }

  /** What a consumer stores of an event has the marks that all its messages of that event had. */
  #checkKept(id: string, item: Item, caller: Process): void {
    const bodies = caller.received.filter(({ eventId }) => eventId === id).map(({ body }) => body);
    const allHave = (mark: string) => bodies.length > 0 && bodies.every((body) => body.includes(`"${mark}"`));
    // A held copy may be live, and is delivered in a message's place.
    const fromHeld = item.kind.S === 'failure' && this.#held.has(`${item.pk.S.split('#')[1]} ${id}`);
    if (allHave(BACKFILL) && !fromHeld && !isKeptAsHistory(item)) this.#lost(id, caller, 'as history');
    if (!allHave(ADMITTED) || fromHeld || !isWaitingItem(item)) return;
    this.world.reach('forced event waits');
    if (!item.wait.M.admitted.BOOL) this.#lost(id, caller, 'as forced');
  }

  #sent(queueUrl: string, body: string, sender: Process): void {
    if (/junk\d/.test(body)) return;
    const message = JSON.parse(body);
    const id = (message[BACKFILL]?.envelope ?? message.detail)?.eventId;
    const resent = message['outbox-resent'] === true;
    // The monitor moves what EventBridge could not deliver as it is.
    if (!resent && !isMonitor(sender) && id && !isJunk(id)) this.#lost(id, sender, 'as a repeat');
    const attempts = message['outbox-attempts'];
    const story = this.#stories.get(`${queueUrl.split('-')[0]} ${id}`);
    if (!isMonitor(sender) || !resent || !story) return;

    story.sends++;
    const seen = story.versions.filter(({ until }) => until >= sender.beganAt).map(({ item }) => item);
    // It also sends a held event that was discarded, which has no wait.
    if (seen.length === 0) return;
    const due = seen.filter(({ since }) => Number(since.N) <= sender.system.now());
    if (due.length === 0) this.world.violate('too soon', id, `${sender.name} sent ${id} before it was due`);
    const matches = (item: Item) =>
      Number(item.wait.M.attempts.N) === attempts &&
      item.wait.M.admitted.BOOL === (message[ADMITTED] === true) &&
      isKeptAsHistory(item) === BACKFILL in message;
    if (!due.some(matches)) this.#lost(id, sender, 'as its item does');
  }

  #lost(id: string, { name }: Process, how: string): void {
    this.world.violate('marks', id, `${name} did not mark ${id} ${how}`);
  }
}
