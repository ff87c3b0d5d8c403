import { afterEach, describe, expect, it, vi } from 'vitest';
import { handler as monitor } from '../../lambdas/inbox-monitor.js';
import { createConsumer, createOutbox } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { relayFromEnvironment } from '../../lib/relay/environment.js';
import { Changed, subscriptions } from '../support/contracts.js';

const context = { getRemainingTimeInMillis: () => 30_000 };

afterEach(() => vi.unstubAllEnvs());

describe('what a newer release wrote', () => {
  const readers = {
    OUTBOX_WRITERS: () => createOutbox().commit({ events: [Changed.create({ id: 'a' })] }),
    OUTBOX_CONSUMERS: () => createConsumer(subscriptions.first, { 'thing.changed'() {} })({ Records: [] }, context),
    OUTBOX_RELAY: relayFromEnvironment,
  };
  const refusal = (what) => ({
    code: 'UNSUPPORTED_FORMAT',
    message: expect.stringMatching(`${what} has format 2.*Upgrade dynamodb-outbox`),
  });

  it.each(Object.entries(readers))('is refused in %s, as is anything but settings', async (variable, read) => {
    vi.stubEnv(variable, variable === 'OUTBOX_RELAY' ? '{"format":2}' : '[{"format":2}]');
    await expect(async () => read()).rejects.toMatchObject(refusal(variable));
    for (const text of ['{', 'null', '[7]']) {
      vi.stubEnv(variable, text);
      await expect(async () => read()).rejects.toThrow('Leave it to the constructs');
    }
  });

  it("is refused in the monitor's input and in an output", async () => {
    await expect(monitor({ format: 2 }, context)).rejects.toMatchObject(refusal('input'));
    const outputs = { Pinned: { Descriptor: '{"dynamodbOutbox":2}' } };
    await expect(createOperator({ outputs }).status()).rejects.toMatchObject(refusal('output'));
  });
});
