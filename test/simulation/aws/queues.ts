import { DAY, SECOND } from '../../../lib/base/time.js';
import { type Json, ServiceError, unsupportedAction } from '../../../lib/local/wire.js';
import type { World } from '../core/world.js';
import type { Service } from './network.js';

export const DEAD_LETTER_RETENTION_MS = 14 * DAY;
/** Begins the name of a message that is no event, which stands in for its `eventId`. */
export const JUNK = 'junk';
const JUNK_NAME = /junk\d+/;

export const isJunk = (eventId: string): boolean => eventId.startsWith(JUNK);

function eventIdOf(body: string): string {
  const [junk] = JUNK_NAME.exec(body) ?? [];
  if (junk) return junk;
  const { detail, 'outbox-correction': correction, 'outbox-backfill': history = correction, pk } = JSON.parse(body);
  return (history?.envelope ?? detail)?.eventId ?? pk.split('#')[1];
}

export interface Message {
  readonly id: string;
  readonly body: string;
  readonly eventId: string;
  readonly attributes?: Json;
  readonly sentAt: number;
  visibleAt: number;
  receives: number;
  /** For how long it was last hidden. */
  hiddenFor: number;
  /** The last of its receives at which faults were on, or 0. */
  troubledAt: number;
}

export interface Received {
  readonly message: Message;
  readonly handle: string;
}

/** A standard queue: at least once, in any order. */
export class Queue {
  readonly messages = new Map<string, Message>();
  readonly createdAt: number;
  onSend?: (message: Message) => void;
  onVisible?: (time: number) => void;
  onDeadLetter?: (message: Message) => void;
  onExpire?: (message: Message) => void;
  #polled = true;

  constructor(
    private readonly world: World,
    readonly url: string,
    private readonly deadLetters?: Queue,
  ) {
    this.createdAt = world.now;
  }

  get polled(): boolean {
    return this.#polled;
  }

  set polled(polled: boolean) {
    this.#polled = polled;
    if (polled) for (const _ of this.visible()) this.onVisible?.(this.world.now);
  }

  send(body: string, delaySeconds = 0, attributes?: Json): string {
    const { world } = this;
    const eventId = eventIdOf(body);
    const message = {
      id: world.id('m'),
      body,
      eventId,
      attributes,
      sentAt: world.now,
      visibleAt: 0,
      receives: 0,
      hiddenFor: 0,
      troubledAt: 0,
    };
    world.log?.(`${this.url} gets ${eventId} as ${message.id}`);
    this.messages.set(message.id, message);
    this.onSend?.(message);
    this.#hide(message, delaySeconds * SECOND);
    return message.id;
  }

  visible(): Message[] {
    return [...this.messages.values()].filter(({ visibleAt }) => visibleAt <= this.world.now);
  }

  receive(count: number, visibilityMs: number): Received[] {
    const { world, deadLetters } = this;
    const received: Received[] = [];
    for (const message of world.random.shuffle(this.visible())) {
      if (received.length === count) break;
      if (deadLetters && message.receives >= world.scenario.maxReceiveCount) {
        world.log?.(`${this.url} dead-letters ${message.eventId} (${message.id})`);
        this.messages.delete(message.id);
        deadLetters.messages.set(message.id, message);
        this.onDeadLetter?.(message);
        continue;
      }
      message.receives++;
      if (world.stormy) message.troubledAt = message.receives;
      this.#hide(message, world.strikes('receivedTwice') ? world.latency() : visibilityMs);
      received.push({ message, handle: `${message.id}/${message.receives}/${message.eventId}` });
    }
    return received;
  }

  /** Any handle that the message ever had may delete it. */
  delete(handle: string): void {
    if (!this.world.strikes('deleteLost')) this.messages.delete(handle.split('/')[0]);
  }

  setVisibility(handle: string, seconds: number): void {
    const [id, receives] = handle.split('/');
    const message = this.messages.get(id);
    if (message?.receives === Number(receives)) this.#hide(message, seconds * SECOND);
  }

  /** What the console's redrive does. */
  moveTo(queue: Queue): void {
    for (const { id, body, attributes } of this.visible()) {
      this.messages.delete(id);
      queue.send(body, 0, attributes);
    }
  }

  /** Deletes every copy of an event, and says whether there was one. */
  purge(eventId: string): boolean {
    const copies = [...this.messages.values()].filter((message) => message.eventId === eventId);
    for (const { id } of copies) this.messages.delete(id);
    return copies.length > 0;
  }

  expire(): void {
    for (const message of this.messages.values()) {
      if (message.sentAt > this.world.now - DEAD_LETTER_RETENTION_MS) continue;
      this.world.count('deadLetterExpired');
      this.world.log?.(`${this.url} forgets ${message.eventId}`);
      this.messages.delete(message.id);
      this.onExpire?.(message);
    }
  }

  #hide(message: Message, duration: number): void {
    message.hiddenFor = duration;
    message.visibleAt = this.world.now + duration;
    this.onVisible?.(message.visibleAt);
  }
}

/** SQS's API over the queues. */
export class Queues implements Service {
  readonly #byUrl = new Map<string, Queue>();

  constructor(private readonly world: World) {}

  create(url: string, deadLetters?: Queue): Queue {
    const queue = new Queue(this.world, url, deadLetters);
    this.#byUrl.set(url, queue);
    return queue;
  }

  remove({ url }: Queue): void {
    this.#byUrl.delete(url);
  }

  call(action: string, input: Json): Json {
    const queue = this.#byUrl.get(input.QueueUrl);
    if (!queue) throw new ServiceError('QueueDoesNotExist', 'The specified queue does not exist.');
    if (!action.endsWith('Batch')) return this.#act(queue, action, input);
    const answer = { Successful: [] as Json[], Failed: [] as Json[] };
    for (const { Id, ...entry } of input.Entries) {
      if (this.world.strikes('entryFailed', 0.3)) answer.Failed.push({ Id, Code: 'InternalError', SenderFault: false });
      else answer.Successful.push({ Id, ...this.#act(queue, action.replace(/Batch$/, ''), entry) });
    }
    return answer;
  }

  #act(queue: Queue, action: string, input: Json): Json {
    switch (action) {
      case 'SendMessage':
        return { MessageId: queue.send(input.MessageBody, input.DelaySeconds, input.MessageAttributes) };
      case 'DeleteMessage':
        queue.delete(input.ReceiptHandle);
        return {};
      case 'ChangeMessageVisibility':
        queue.setVisibility(input.ReceiptHandle, input.VisibilityTimeout);
        return {};
      case 'ReceiveMessage': {
        const received = queue.receive(input.MaxNumberOfMessages ?? 1, (input.VisibilityTimeout ?? 30) * SECOND);
        const Messages = received.map(({ message, handle }) => ({
          MessageId: message.id,
          ReceiptHandle: handle,
          Body: message.body,
          MessageAttributes: message.attributes,
          Attributes: { SentTimestamp: `${message.sentAt}`, ApproximateReceiveCount: `${message.receives}` },
        }));
        return { Messages };
      }
      case 'GetQueueAttributes': {
        const visible = queue.visible().length;
        const Attributes = {
          CreatedTimestamp: `${Math.floor(queue.createdAt / SECOND)}`,
          ApproximateNumberOfMessages: `${visible}`,
          ApproximateNumberOfMessagesNotVisible: `${queue.messages.size - visible}`,
        };
        return { Attributes };
      }
      default:
        throw unsupportedAction('SQS', action);
    }
  }
}
