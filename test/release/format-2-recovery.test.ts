// format-2-recovery.json is what release 2.0 stores to recognise and recover a table. It never changes.
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { expect, it } from 'vitest';
import { createSystem, NO_DEADLINE } from '../../lib/base/time.js';
import { createOperator } from '../../lib/operator/index.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { readIdentity } from '../../lib/store/identity.js';
import { readRedo } from '../../lib/store/inbox/redo.js';
import { useFixture } from '../support/fixture.js';
import stored from './format-2-recovery.json' with { type: 'json' };

const t = useFixture();

it("knows another table's identity, and an event that is applied again", async () => {
  const { clientConfig } = t.aws;
  for (const table of ['outbox', 'inbox']) {
    for (const Item of stored[table]) await new DynamoDB(clientConfig).putItem({ TableName: t.tables[table], Item });
  }
  expect((await createOperator({ stacks: ['Test'], clientConfig }).status()).awaitingRecovery).toMatchObject([
    { kind: 'inbox', why: 'restored', oldTable: 'inbox-after' },
    { kind: 'outbox', why: 'restored', oldTable: 'outbox-before' },
  ]);
  const link = createDynamoLink({ clientConfig }, createSystem());
  const inbox = { link, deadline: NO_DEADLINE, name: t.tables.inbox, subscription: 'plain' };
  expect(await readIdentity(inbox)).toMatchObject({ formerNames: ['inbox-before'], forgottenUntil: 1798189200000 });
  expect(await readRedo(inbox, 'again')).toMatchObject({
    after: { eventId: 'before' },
    fired: [{ name: 'late', token: 't1' }],
  });
});
