import type { Change, ChangeReport } from '../../../../lib/operator/index.js';
import type { SimulatedConsumer } from '../../app/consumer.js';
import type { Deployment } from '../../app/deployment.js';
import { isWaitingItem } from '../../app/monitor.js';
import { type Command, OUTBOX } from './command.js';
import { Deliveries } from './deliveries.js';

/** For each thing that a report can say was changed, the deeds of which one must stand behind it. */
const DEEDS: Record<string, string[]> = {
  'pending-again': ['reopened'],
  discarded: ['discarded'],
  // A letter that is no event goes by its message id, and is removed only after it is sent.
  sent: ['sent', 'removed'],
  'sent-unreadable': ['removed'],
  'only-letter-removed': ['removed'],
  'letter-deleted': ['removed'],
  'published-again': ['published'],
  skipped: ['skipped'],
  'effect-recorded': ['resolved'],
  'saga-ended': ['ended'],
  paused: ['switched'],
  resumed: ['switched'],
  'change-requested': ['switched'],
};
const MAPPING_STATES = {
  paused: 'Disabled',
  'already-paused': 'Disabled',
  resumed: 'Enabled',
  'not-paused': 'Enabled',
};

/** The report of a command that changes things must say all that it did, and nothing else. */
export function checkReport(deployment: Deployment, command: Command, report: ChangeReport): void {
  const { notes, action, options } = command;
  const count = (outcome: string) => notes.filter((note) => note.outcome === outcome).length;
  const said = [report.action, report.dryRun, report.interrupted, report.changed, report.unchanged, report.refused];
  const wanted = [action, options.dryRun === true, false, count('changed'), count('unchanged'), count('refused')];
  if (said.join() !== wanted.join()) command.wrong(undefined, `reports ${said}, and not ${wanted}`);

  const seen = new Set<string>();
  for (const note of notes) {
    const { outcome, where, id } = note;
    if (outcome === 'changed' && seen.has(`${where} ${id}`)) command.wrong(id, `counts ${id} twice`);
    if (outcome === 'changed') seen.add(`${where} ${id}`);
    checkNote(deployment, command, note);
  }
  checkDeedsReported(command);
  checkAudit(deployment, command);
  // It has said that it could not cover everything.
  if (notes.some(({ id }) => id === '*')) return;
  for (const [where, ...names] of owed(deployment, command)) {
    if (notes.some((note) => names.includes(note.id) && (where ?? note.where) === note.where)) continue;
    command.wrong(names[0], `passes over ${names[0]}${where ? ` at ${where}` : ''} without a word`);
  }
}

function checkNote(deployment: Deployment, command: Command, { outcome, where, id, advice }: Change): void {
  const { truth, consumers, mappings, world } = deployment;
  const { code } = advice;
  const untrue = () => command.wrong(id, `says ${JSON.stringify(advice)} of ${id} at ${where}, which is not so`);
  world.reach(`${command.name} says ${code}`);
  const fact = truth.events.get(id);
  const consumer = consumers.find(({ name }) => name === where);
  if (fact && consumer && ['duplicate', 'only-letter-removed', 'settled-meanwhile'].includes(code)) {
    if (!new Deliveries(deployment, command).mayBeSettled(consumer, fact)) untrue();
  }
  if (outcome === 'changed' && fact && !command.selects(id)) untrue();
  if (outcome === 'changed' && command.options.dryRun) return;
  if (code in MAPPING_STATES && !mappings.statesSince(id, command.startedAt).includes(MAPPING_STATES[code])) untrue();
  if (outcome !== 'changed') return;
  if (code === 'skipped' && command.did('skipped', where, id)?.version !== advice.upTo) untrue();
  const done =
    code === 'no-gap'
      ? command.deeds.some(({ verb }) => verb === 'sent')
      : DEEDS[code]?.some((verb) => command.did(verb, where, id));
  if (!done) untrue();
}

function checkDeedsReported(command: Command): void {
  for (const { verb, where, id, key } of command.deeds) {
    const notes = command.notes.filter((note) => note.where === where && note.id === id);
    // A second attempt may find that the first has been overwritten, and so cannot know of it.
    const isChange = verb === 'switched' || (key !== undefined && command.attempts.get(key) === 1);
    const isSend = verb === 'published' || (verb === 'sent' && ['replay', 'verify'].includes(command.name));
    if (isChange ? !notes.some(({ outcome }) => outcome === 'changed') : isSend && notes.length === 0) {
      command.wrong(id, `${verb} ${id} at ${where}, and does not say so`);
    }
  }
}

function checkAudit({ dynamo }: Deployment, command: Command): void {
  for (const [where, key] of command.audits) {
    const logged = dynamo.tables[where === OUTBOX ? 'outbox' : 'inbox'].get(key)?.changed?.N;
    const changed = command.notes.filter((note) => note.outcome === 'changed' && note.where === where).length;
    if (Number(logged) !== changed) command.wrong(undefined, `logs ${logged} changes at ${where}, not ${changed}`);
  }
}

type Owed = [where: string | undefined, ...names: string[]];

/** All that the command was asked about, and that was there for it to find from its start to its end. */
function* owed(deployment: Deployment, command: Command): Generator<Owed> {
  const { name, options } = command;
  const deliveries = new Deliveries(deployment, command);
  for (const id of options.ids ?? []) yield [undefined, id];
  for (const { subscription, eventId } of command.findings) yield [subscription, eventId];
  if (['skip', 'endSaga', 'pause', 'resume', 'resolveEffects'].includes(name) && command.notes.length === 0) {
    yield [options.subscription, options.key ?? options.keys?.[0] ?? options.aggregate?.id ?? 'its mapping'];
  }
  if (name === 'replay') {
    for (const { fact, item, steady } of deliveries.stored()) {
      const wanted = options.toAll || deliveries.isRouted(command.consumers[0], fact);
      if (steady && wanted && item.status.S === 'published') yield [options.subscription, fact.id];
    }
  }
  if (!['retry', 'redrive', 'discard'].includes(name)) return;
  if (name !== 'redrive' && !options.subscription) {
    for (const id of deployment.parked()) {
      if (command.selects(id) && !deployment.touches.blurred(command, `event#${id}`)) yield [OUTBOX, id];
    }
  }
  if (options.only !== 'parked') for (const consumer of command.consumers) yield* owedAt(deployment, command, consumer);
}

function* owedAt({ touches }: Deployment, command: Command, consumer: SimulatedConsumer): Generator<Owed> {
  const { name, options } = command;
  for (const item of consumer.items('failure')) {
    const id = item.pk.S.split('#')[3];
    const taken = command.selects(id) && (!isWaitingItem(item) || name === 'retry' || options.ids);
    if (taken && !touches.blurred(command, item.pk.S)) yield [consumer.name, id];
  }
  // Under faults, another command may be hiding a letter.
  if (!command.calm) return;
  for (const queue of [consumer.deadLetters, consumer.undelivered]) {
    for (const { id, eventId } of queue.messages.values()) {
      // An external event that never reached the consumer has no id yet, so only its message's can name it.
      if (queue === consumer.undelivered && eventId?.startsWith('x') && options.ids?.includes(id) === false) continue;
      if (command.lettersBefore.has(id) && command.selects(eventId, id)) yield [consumer.name, eventId, id];
    }
  }
}
