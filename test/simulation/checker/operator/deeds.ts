import { isDeepStrictEqual } from 'node:util';
import type { ItemChange } from '../../../../lib/local/dynamodb/engine.js';
import type { Json } from '../../../../lib/local/wire.js';
import { SOURCE } from '../../app/contracts.js';
import type { Deployment } from '../../app/deployment.js';
import type { Service } from '../../aws/network.js';
import type { Process } from '../../core/process.js';
import { BACKFILL } from '../kept.js';
import { versionOf } from '../truth.js';
import { type Command, type Deed, OUTBOX } from './command.js';

export const ACTOR = 'someone';
const ADMITTED = 'outbox-admitted';
const SENDERS = ['retry', 'redrive', 'replay', 'verify', 'resolveEffects', 'discard', 'skip'];

/** Nothing, for a body that is no JSON. */
function parse(body: string): Json {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}

function targetOf(aim: Json): string {
  const leftOff = aim.ids?.length - 50;
  return JSON.stringify(leftOff > 0 ? { ...aim, ids: aim.ids.slice(0, 50), idsLeftOff: leftOff } : aim);
}

/** A dead letter is sent on with marks added at its end. */
const isCopyOf = (letter: string | undefined, body: string) =>
  letter !== undefined && body.startsWith(letter.trimEnd().slice(0, -1));

/**
 * Judges each write of an operator's command as it lands, however late: the command must have been asked for exactly
 * that, and its audit entry must be there first.
 */
export class Deeds {
  readonly #commands = new WeakMap<Process, Command>();
  /** Each queue and event for which somebody gave `force`. */
  readonly #forced = new Set<string>();

  constructor(private readonly deployment: Deployment) {}

  follow(command: Command): void {
    this.#commands.set(command.process, command);
  }

  /** The same service, with the checker looking on. */
  tap(service: Service): Service {
    const call = (action: string, input: Json, caller: Process) => {
      const command = this.#commands.get(caller);
      if (command) return this.#called(command, action, input, () => service.call(action, input, caller));
      if (action.startsWith('SendMessage')) {
        for (const { MessageBody } of input.Entries ?? [input]) this.#checkMark(input.QueueUrl, MessageBody, caller);
      }
      return service.call(action, input, caller);
    };
    return { call };
  }

  watch(changes: readonly ItemChange[], caller?: Process): void {
    const command = caller && this.#commands.get(caller);
    if (!command) return;
    for (const change of changes) {
      if (change.newItem?.kind?.S === 'audit') this.#logged(command, change);
      else this.#wrote(command, change);
    }
  }

  #called(command: Command, action: string, input: Json, call: () => Json): Json {
    if (action === 'PutItem' || action === 'UpdateItem') {
      const key = (input.Item ?? input.Key).pk.S;
      command.attempts.set(key, (command.attempts.get(key) ?? 0) + 1);
    }
    if (action === 'SendMessageBatch') for (const entry of input.Entries) this.#sent(command, { ...input, ...entry });
    if (action === 'DeleteMessage') this.#removed(command, input);
    const output = call();
    if (action === 'ReceiveMessage') for (const { Body } of output.Messages) command.bodiesReceived.add(Body);
    if (action === 'PutEvents') this.#published(command, input, output);
    if (action === 'UpdateEventSourceMapping') {
      const asked = command.name === (input.Enabled ? 'resume' : 'pause');
      this.#record(command, { verb: 'switched', where: input.UUID, id: input.UUID }, asked);
    }
    return output;
  }

  #record(command: Command, deed: Deed, asked: boolean): void {
    const { verb, where, id } = deed;
    const { subscription = where, dryRun } = command.options;
    const what = `${verb} ${id} at ${where}`;
    if (!command.action || dryRun) command.wrong(id, `${what}, and should write nothing`);
    else if (!asked || subscription !== where) command.wrong(id, `${what}, which nobody asked for`);
    else if (!command.audits.has(where)) command.wrong(id, `${what} with no audit entry`);
    command.deeds.push(deed);
  }

  #logged(command: Command, { tableName, keys, oldItem, newItem }: ItemChange): void {
    const { reason, dryRun, result, ...target } = command.options;
    const where = tableName === 'outbox' ? OUTBOX : keys.pk.S.split('#')[1];
    const entry = [newItem?.action.S, newItem?.actor.S, newItem?.reason?.S, newItem?.target.S];
    if (!command.action || dryRun) command.wrong(undefined, 'made an audit entry, and should write nothing');
    else if (!isDeepStrictEqual(entry, [command.action, ACTOR, reason, targetOf(target)])) {
      command.wrong(undefined, `made the audit entry ${JSON.stringify(entry)}`);
    } else if (oldItem?.changed && !newItem?.changed) {
      command.wrong(undefined, `took the count out of its audit entry at ${where}, which now reads as cut short`);
    }
    command.audits.set(where, keys.pk.S);
  }

  #wrote(command: Command, { keys, oldItem, newItem }: ItemChange): void {
    const { name, options } = command;
    const key = keys.pk.S;
    const [kind, place, third, eventId, order] = key.split('#');
    const where = kind === 'event' ? OUTBOX : place;
    const status = newItem?.status?.S;
    const did = (verb: string, id: string, asked: boolean, version?: number) =>
      this.#record(command, { verb, where, id, key, version }, asked);

    if (kind === 'event') {
      const chosen =
        oldItem?.status.S === 'parked' && command.selects(place) && (options.only ?? 'parked') === 'parked';
      if (status === 'pending') did('reopened', place, chosen && name === 'retry');
      else did('discarded', place, chosen && name === 'discard' && status === 'discarded');
    } else if (kind === 'marker') {
      const chosen = name === 'discard' && options.only !== 'parked' && command.selects(eventId);
      did('discarded', eventId, chosen && oldItem?.kind.S !== 'marker' && newItem?.outcome?.S === 'discarded');
    } else if (kind === 'cursor') {
      const version = Number(newItem?.version?.N);
      const chosen = name === 'skip' && options.aggregate.id === order;
      did('skipped', `order/${order}`, chosen && version <= this.#gapEnd(command, key, oldItem), version);
      if (!options.force) this.#checkGone(command, order, Number(oldItem?.version?.N ?? -1), version);
    } else if (kind === 'effect') {
      const told = status === options.outcome && newItem?.result?.S === JSON.stringify(options.result);
      did('resolved', newItem?.key.S, name === 'resolveEffects' && options.keys.includes(newItem?.key.S) && told);
    } else if (kind === 'saga') {
      did('ended', third, name === 'endSaga' && third === options.key && oldItem?.status.S === 'open');
    } else did('wrote', key, false);

    if (!command.audits.get(where)?.endsWith(`#${newItem?.audit?.M.id.S}`)) {
      command.wrong(undefined, `left ${key} without the stamp of its audit entry`);
    }
  }

  /** Unless it is forced, a skip passes no version that the outbox could still send. */
  #checkGone(command: Command, order: string, after: number, upTo: number): void {
    const { truth, dynamo } = this.deployment;
    for (const fact of truth.histories.get(`order/${order}`) ?? []) {
      const status = dynamo.tables.outbox.get(`event#${fact.id}`)?.status.S ?? 'discarded';
      if (versionOf(fact) <= after || versionOf(fact) > upTo || status === 'discarded') continue;
      command.wrong(fact.id, `skipped ${fact.id}, which is ${status}, with no force`);
    }
  }

  /** The highest version that a skip may pass: its `toVersion`, and none that it could know to be held. */
  #gapEnd(command: Command, cursorKey: string, cursor: Json): number {
    const { touches } = this.deployment;
    const prefix = `${cursorKey.replace('cursor', 'held')}#`;
    const waitedFor = command.consumers
      .flatMap((consumer) => consumer.items('held').map(({ pk }) => pk.S))
      .filter((key) => key.startsWith(prefix) && !touches.blurred(command, key))
      .map((key) => Number(key.slice(prefix.length)))
      .filter((version) => version >= Number(cursor?.version?.N ?? -1));
    return Math.min(command.options.toVersion ?? Infinity, ...waitedFor);
  }

  #sent(command: Command, { QueueUrl, MessageBody: body }: Json): void {
    const { truth, consumers } = this.deployment;
    const { name, options } = command;
    const where = consumers.find(({ queue }) => queue.url === QueueUrl)?.name ?? QueueUrl;
    const { [BACKFILL]: history, detail = history?.envelope, [ADMITTED]: admitted } = parse(body);
    const received = [...command.bodiesReceived].some((letter) => isCopyOf(letter, body));
    const id = detail?.eventId;
    const fact = truth.events.get(id);
    const { replay, ...envelope } = detail ?? {};
    const faithful = fact && (fact.json === '' || isDeepStrictEqual(envelope, fact.envelope));
    if (!faithful && !received) command.wrong(id, `sent ${id} with other content`);
    // To all, only an event that is too old needs the mark. Nor does a duplicate, which only wakes its aggregate.
    const marked = this.deployment.dynamo.tables.inbox.get(`marker#${where}#${SOURCE}#${id}`)?.kind.S === 'marker';
    if (options.force && faithful && !admitted && !options.toAll && name !== 'skip' && !marked) {
      command.wrong(id, `did not force ${id}`);
    }
    if (options.force && name !== 'skip') this.#forced.add(`${QueueUrl} ${id}`);
    this.#checkMark(QueueUrl, body, command.process);
    command.bodiesSent.add(body);
    const asked = SENDERS.includes(name) && options.only !== 'parked' && this.#concerns(command, id, body);
    this.#record(command, { verb: 'sent', where, id }, asked);
  }

  /** Whoever sends an event on may keep its mark, but only `force` makes one. */
  #checkMark(queueUrl: string, body: string, sender: Process): void {
    if (!body.includes(ADMITTED)) return;
    const { [BACKFILL]: history, detail = history?.envelope } = parse(body);
    const id = detail?.eventId;
    if (this.#forced.has(`${queueUrl} ${id}`)) return;
    this.deployment.world.violate('operator', id, `${sender.name} forced ${id} into ${queueUrl}, and nobody asked`);
  }

  /** Whether the command is about the event. A dead letter can also be named by its message id. */
  #concerns(command: Command, eventId: string, body?: string): boolean {
    const { truth, dynamo } = this.deployment;
    if (command.name === 'resolveEffects') {
      const operationOf = (id: string) => truth.events.get(id)?.envelope.operationId ?? id;
      const effect = dynamo.tables.inbox.get(`effect#${command.options.subscription}#${command.options.keys[0]}`);
      return operationOf(eventId) === operationOf(effect?.eventId.S);
    }
    if (command.selects(eventId)) return true;
    const letters = command.consumers.flatMap((each) => [...each.deadLetters.messages, ...each.undelivered.messages]);
    return letters.some(([id, letter]) => isCopyOf(letter.body, body ?? '') && command.selects(id));
  }

  /** A dead letter may be its event's last copy, so it goes only once that is back in the queue, or has a marker. */
  #removed(command: Command, { QueueUrl, ReceiptHandle }: Json): void {
    const { consumers, dynamo } = this.deployment;
    const [messageId, , eventId] = ReceiptHandle.split('/');
    const queues = consumers.flatMap(({ name, deadLetters, undelivered }) =>
      [deadLetters, undelivered].map((queue) => ({ where: name, queue })),
    );
    const { where = QueueUrl, queue } = queues.find((each) => each.queue.url === QueueUrl) ?? {};
    const letter = queue?.messages.get(messageId);
    const named = command.options.ids?.includes(messageId);
    const marked = [...dynamo.tables.inbox.values()].some(
      ({ pk, kind }) => kind?.S === 'marker' && pk.S.startsWith(`marker#${where}#`) && pk.S.endsWith(`#${eventId}`),
    );
    const sent =
      command.did('sent', where, eventId) || [...command.bodiesSent].some((body) => isCopyOf(letter?.body, body));
    const safe = marked || (command.name === 'discard' ? named : sent);
    const asked = !letter || named || this.#concerns(command, eventId);
    for (const id of [eventId, messageId]) this.#record(command, { verb: 'removed', where, id }, asked);
    if (letter && !safe) command.wrong(eventId, `removed the dead letter of ${eventId}, which it had not dealt with`);
  }

  #published(command: Command, { Entries }: Json, output: Json): void {
    for (const [index, { Detail }] of Entries.entries()) {
      const id = JSON.parse(Detail).eventId;
      if (!id || output.Entries[index].ErrorCode) continue;
      this.#record(command, { verb: 'published', where: OUTBOX, id }, command.options.toAll && command.selects(id));
    }
  }
}
