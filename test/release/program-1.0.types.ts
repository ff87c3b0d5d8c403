// Written against release 1.0.0. Compiled by test/events/definitions.test.ts, and never run. Never edit it.
import type { Context } from 'aws-lambda';
import * as z from 'zod';
import {
  type ConsumerTransaction,
  createConsumer,
  createOutbox,
  defineEvent,
  defineSubscription,
  type EventOf,
  type Handlers,
  type Transaction,
} from '../../lib/index.js';

const schema = z.object({ id: z.string() });
const Placed = defineEvent({ source: 'shop', type: 'placed', schemaVersion: 1, schema });

function place(tx: Transaction): void {
  tx.emit(Placed.create({ id: '1' }));
  ['reminder'].forEach(tx.cancel);
}

async function charge({ data }: EventOf<typeof Placed>, tx: ConsumerTransaction): Promise<void> {
  const chargeId: string = await tx.effect('charge', { run: async (key) => key });
  tx.write({ Put: { TableName: 'Payments', Item: { pk: data.id, chargeId } } });
}

const handlers: Handlers<typeof Placed> = { placed: charge };
export const handler = createConsumer(defineSubscription({ name: 'payments', events: [Placed] }), handlers);
export const commit = () => createOutbox().transact({}, place);

export function withFakes(event: EventOf<typeof Placed>, lambdaContext: Context): Promise<void> {
  const tx: Transaction = { write() {}, emit() {}, cancel: (eventId) => eventId.trim() };
  place(tx);
  return charge(event, {
    ...tx,
    effect: async (name, effect) => effect.run(name),
    readArtifact: async () => Buffer.from(''),
    attempt: 1,
    signal: new AbortController().signal,
    lambdaContext,
  });
}
