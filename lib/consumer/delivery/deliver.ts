import { isUtf8 } from 'node:buffer';
import { OutboxError } from '../../base/errors.js';
import { retry } from '../../base/retry.js';
import type { Deadline } from '../../base/time.js';
import { type Envelope, parseJson } from '../../events/envelope.js';
import { quoteWideNumbers } from '../../events/exact.js';
import { invalid } from '../../events/fields.js';
import { LIMITS } from '../../events/limits.js';
import { jsonOf } from '../../store/inbox/envelopes.js';
import type { Objects } from '../../transport/objects.js';
import type { Invocation } from '../batch/invocation.js';
import { commitMark } from '../commit/commit.js';
import { type Ending, settleFailure } from '../failure/record.js';
import type { Consumer } from '../process.js';
import type { Delivery } from './delivery.js';
import type { Guard } from './guard.js';
import type { Done, Outcome, Overtaken } from './outcome.js';
import { runAndCommit } from './run.js';

/** One delivery, from top to bottom: recognise, guard, run, commit, decide, record. Never throws. */
export async function deliver(
  consumer: Consumer,
  invocation: Invocation,
  delivery: Delivery,
  guard: Guard,
): Promise<Outcome> {
  const { inbox, tally } = invocation;
  let loaded: { readonly envelope: Envelope; readonly json: string } | undefined;

  async function apply(): Promise<Done | Overtaken> {
    const { envelope } = delivery;
    const route = consumer.route(envelope);
    if (loaded?.envelope !== envelope)
      loaded = { envelope, json: await loadPayload(consumer.objects, envelope, inbox.deadline) };
    const { json } = loaded;
    const ruling = await guard.rule(route, json);
    if (ruling.kind === 'mark') return commitMark(consumer, inbox, envelope, ruling);
    return runAndCommit(consumer, invocation, delivery, json, ruling);
  }

  async function attempt(): Promise<Outcome | Overtaken> {
    const known = await guard.recognise();
    if (known?.kind === 'mark') return commitMark(consumer, inbox, delivery.envelope, known);
    return known ?? consumer.observe?.(consumer.subscription.name, delivery, apply) ?? apply();
  }

  let ending: Ending;
  try {
    const budget = { deadline: inbox.deadline, system: consumer.system, maxAttempts: guard.maxAttempts };
    const outcome = await retry<Outcome>(budget, async () => {
      const result = await attempt();
      return result.kind === 'overtaken' ? guard.overtaken() : result;
    });
    guard.release?.(outcome);
    ending = { outcome };
  } catch (error) {
    guard.release?.(undefined);
    ending = await settleFailure(consumer, invocation, delivery, error);
  }
  const outcome = guard.follow ? await guard.follow(ending.outcome) : ending.outcome;
  tally.add(delivery, outcome, ending.deferred);
  return outcome;
}

async function loadPayload(objects: Objects, { data, dataRef }: Envelope, deadline: Deadline): Promise<string> {
  if (!dataRef) return jsonOf(data) ?? nestedTooDeeply();
  const content = await objects.read(dataRef, LIMITS.payloadBytes, deadline);
  // Decoding would replace what is wrong, and the handler would get other text than was sent.
  if (!isUtf8(content)) throw invalid('dataRef', 'is not UTF-8. Correct its producer, and discard the event.');
  // Unlike `toString`, this drops a byte order mark.
  const json = new TextDecoder().decode(content);
  parseJson(json, 'dataRef');
  return quoteWideNumbers(json, 'outbox');
}

function nestedTooDeeply(): never {
  throw new OutboxError('LIMIT_EXCEEDED', 'data is nested too deeply to be read. Discard the event.', { path: 'data' });
}
