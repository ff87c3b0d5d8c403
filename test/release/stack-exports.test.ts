// stack-exports.json is what released consumers import from another stack. An upgrade that dropped one could not be deployed.
import { Stack } from 'aws-cdk-lib';
import { Key } from 'aws-cdk-lib/aws-kms';
import { expect, it } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { newApp, newFunction } from '../cdk/support.js';
import { subscriptions } from '../support/contracts.js';
import released from './stack-exports.json' with { type: 'json' };

it("keeps every export that a released consumer's stack imports", () => {
  const app = newApp();
  const [core, team] = ['Core', 'Team'].map((id) => new Stack(app, id));
  const encryptionKey = new Key(core, 'Key');
  const outbox = new Outbox(core, 'Outbox', { payloadBucket: true, archive: true, preciseTimers: true, encryptionKey });
  const inbox = new Inbox(core, 'Inbox', { encryptionKey });
  const handler = newFunction(team);
  const consumer = new Consumer(team, 'Plain', {
    subscription: subscriptions.plain,
    bus: outbox.bus,
    inbox,
    handler,
    outbox,
  });
  consumer.grantOperate(handler);
  consumer.grantErase(handler);

  const exported = Object.values(app.synth().getStackByName('Core').template.Outputs).map(({ Export }) => Export?.Name);
  expect(released.length).toBeGreaterThan(10);
  expect(released.filter((name) => !exported.includes(name))).toEqual([]);
});
