import { HOUR, MINUTE, SECOND, within } from '../../../lib/base/time.js';
import {
  type Effect,
  type HandlerTransaction,
  type NewEvent,
  PermanentError,
  RetryLaterError,
} from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import { MARKER_RETENTION_MS } from '../checker/applications.js';
import { DECLINED } from '../checker/effects.js';
import { JOB_TIMEOUT_SECONDS, TIMED_OUT } from '../checker/jobs.js';
import type { Fact } from '../checker/truth.js';
import type { Process } from '../core/process.js';
import { START } from '../core/world.js';
import type { SimulatedConsumer } from './consumer.js';
import { Echoed, type EffectKind } from './contracts.js';
import type { Deployment } from './deployment.js';

/** Reads a number from the domain table, as an application's own code would. */
export async function readNumber({ network }: Deployment, process: Process, pk: string): Promise<number> {
  const input = { TableName: 'domain', Key: { pk: { S: pk } }, ConsistentRead: true };
  const { system } = process;
  const answer = network.send(process, 'dynamodb', 'GetItem', input);
  const { Item } = await within(answer, { at: system.now() + 3 * SECOND }, system, 'A read').catch(() => {
    throw new ReadFailed();
  });
  return Number(Item?.amount.N ?? 0);
}

export class ReadFailed extends Error {}

export function replaceNumber(pk: string, from: number, to: number) {
  const Put = {
    TableName: 'domain',
    Item: { pk, amount: to },
    ConditionExpression: from === 0 ? 'attribute_not_exists(pk)' : 'amount = :from',
    ExpressionAttributeValues: from === 0 ? undefined : { ':from': from },
  };
  return { Put };
}

/** The handler of every subscription. What it does is in the event's payload. */
export function createHandler(deployment: Deployment, consumer: SimulatedConsumer, process: Process) {
  const { world, truth, network, provider } = deployment;
  const { name, record } = consumer;

  function ask(action: string, input: Json) {
    const answer = network.send(process, 'provider', action, input);
    const patience = world.random.pick([2 * SECOND, HOUR]);
    return within(answer, { at: process.system.now() + patience }, process.system, 'The provider');
  }

  const isAged = (fact: Fact) => world.now - fact.availableAt >= MARKER_RETENTION_MS - world.scenario.skewMs;

  function effectOf(fact: Fact, kind: EffectKind, operation: string): Effect<unknown> {
    const aged = isAged(fact);
    return {
      run: (key) => ask('Charge', provider.begin(operation, kind, key, fact.id, aged && record.admitted.has(fact.id))),
      reconcile: kind === 'reconciled' ? (key) => ask('Reconcile', { key, eventId: fact.id }) : undefined,
      repeatWithinSeconds: kind === 'repeatable' ? world.scenario.repeatWithinSeconds : undefined,
      isDefiniteFailure: (error) => (error as Error).name === 'Declined',
    };
  }

  /** Gives what the charge gave. One operation in four of the first storm is a job, where events can wait. */
  async function charge(tx: HandlerTransaction, fact: Fact, kind: EffectKind, operation: string): Promise<unknown> {
    const effect = effectOf(fact, kind, operation);
    const number = Number(operation.replace(/\D/g, ''));
    if (number % 4 === 1 && provider.resultOf(operation) && !fact.envelope.operationId && !isAged(fact)) {
      // A deploy has renamed it since it happened. While faults are on, some of its versions lack `storedAs`.
      const forgets = world.stormy && world.random.chance(0.5);
      world.reach('effect renamed');
      return tx.effect('charge-card', { ...effect, storedAs: forgets ? undefined : 'charge' });
    }
    // Later events show that nothing is kept waiting.
    const mayWait = world.scenario.waiting !== 'none' && fact.committedAt <= START + world.scenario.stormMs;
    if (number % 4 > 0 || !mayWait) return tx.effect('charge', effect);

    const { run: start, ...recovery } = effect;
    provider.jobs.ask(operation);
    const job = {
      ...recovery,
      start,
      poll: (id: unknown) => ask('Poll', { job: operation, id, eventId: fact.id }),
      everySeconds: number % 8 === 0 ? 25 : 70,
      timeoutSeconds: JOB_TIMEOUT_SECONDS,
    };
    const askedAt = world.now;
    const end: Json = await tx.job('charge', job).catch((error) => {
      if (error.code === 'JOB_RUNNING' && !isAged(fact)) provider.jobs.waits(operation, fact.id, askedAt);
      if (error.code !== 'JOB_TIMEOUT') throw error;
      return { id: provider.resultOf(operation), text: TIMED_OUT };
    });
    if (!isAged(fact)) provider.jobs.told(operation, fact.id, end.text);
    return end.id;
  }

  /** One event in eight of the first storm needs a service that is down. That is no fault of the event's. */
  function callDownstream({ id, committedAt }: Fact): void {
    const { waiting, downstreamMs, stormMs } = world.scenario;
    const number = Number(id.replace(/\D/g, ''));
    if (waiting === 'none' || number % 8 > 0 || committedAt > START + stormMs || world.now >= START + downstreamMs)
      return;
    if (waiting === 'retrying' && number % 16 === 0) throw new Error('The service is down');
    // The same for each event, since a batch may hold two copies of one.
    const afterSeconds = [undefined, 20, 300][number % 3];
    process.askedToWait.set(id, afterSeconds && afterSeconds * SECOND);
    throw new RetryLaterError('The service is down', { afterSeconds });
  }

  function echoOf({ data, envelope }: Fact): NewEvent {
    const eventId = world.id('e');
    const options =
      data.echo === 'later'
        ? { availableAt: new Date(world.now + world.random.scale(SECOND, 3 * MINUTE)) }
        : { aggregate: { type: 'ledger', id: envelope.aggregate?.id ?? 'general', version: 'next' as const } };
    return Echoed.create({ text: eventId }, { eventId, ...options });
  }

  return async (event: Json, tx: HandlerTransaction) => {
    const fact = truth.events.get(event.data.eventId ?? event.eventId) as Fact;
    const { id, data } = fact;
    if (JSON.stringify(event.data) !== JSON.stringify(data)) {
      world.violate('guarantee 4', id, `${name} was given another payload for ${id}`);
    }
    const defect = truth.defectOf(id);
    if (defect === 'throws') throw new Error('A bug in the handler');
    if (defect === 'permanent') throw new PermanentError('The handler refuses this event');
    if (defect === 'hangs') await new Promise(() => {});
    callDownstream(fact);
    if (world.strikes('slowHandler')) await process.system.sleep(world.random.scale(SECOND, 40 * SECOND));

    const effect = name === 'tally' ? undefined : data.effect;
    const operation = `${name}/${event.operationId ?? id}`;
    const accept = (error: Error) =>
      error.name === 'Declined' && name === 'billing' ? DECLINED : Promise.reject(error);
    const result = effect && (await charge(tx, fact, effect, operation).catch(accept));
    if (effect && result !== DECLINED && world.strikes('failureAfterEffect'))
      throw new Error('A blip after the charge');
    // Time for a concurrent delivery to run the effect again before this one commits.
    if (result === DECLINED && world.stormy) await process.system.sleep(world.random.scale(SECOND, 20 * SECOND));
    if (name === 'tally' && data.counter) {
      const amount = await readNumber(deployment, process, data.counter);
      tx.write(replaceNumber(data.counter, amount, amount + 1));
    }
    const events = data.echo && (name === 'billing' || name === 'timeline') ? [echoOf(fact)] : [];
    const onCommit = () => {
      record.applied(fact);
      world.reach('event emitted', events.length);
      if (effect) provider.relied(operation, id, result);
    };
    const sums = name === 'tally' || name === 'timeline';
    const adds = sums ? { pk: `sum#${name}`, amount: world.random.between(1, 1000) } : undefined;
    if (adds) tx.increment({ TableName: 'domain', Key: { pk: adds.pk }, by: { amount: adds.amount } });
    tx.write(truth.declare({ id: world.id('run'), scope: `applied#${name}#${id}`, events, adds, onCommit }));
    tx.emit(...events);
  };
}
