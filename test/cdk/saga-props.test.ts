import { Stack } from 'aws-cdk-lib';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { withTimeouts } from '../../lib/cdk/consumer/sagas.js';
import { PropsInUse } from '../../lib/cdk/template/props.js';
import { defineSaga } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';

it("lets a template tell a saga's misspelt prop from one that was read", () => {
  const stack = new Stack();
  const bus = new EventBus(stack, 'Bus');
  const subscription = defineSaga({ name: 'saga', state: z.object({}), startedBy: [Changed], key: () => 'key' });
  const inUse = new PropsInUse();
  const given = inUse.watch<object>(
    'consumers.saga',
    { subscription, bus, outbox: { bus } },
    { batchSize: 5, maxage: 1 },
  );
  const props = withTimeouts(stack, given);
  expect([props.batchSize, props.subscription.events.length]).toEqual([5, 2]);
  expect(inUse.warnings).toEqual(['consumers.saga.maxage had no effect. Check its spelling.']);
});
