import { Duration, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { expect, it } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { defineSubscription } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';
import { newApp, newFunction, properties, statementsOf } from './support.js';

/** An inbox, and in another stack consumers that each have their own key. */
function synth(consumers, props = {}) {
  const app = newApp();
  const [core, team] = [new Stack(app, 'Core'), new Stack(app, 'Team')];
  const shared = { inbox: new Inbox(core, 'Inbox'), bus: new EventBus(core, 'Bus'), ...props };
  for (let n = 0; n < consumers; n++) {
    new Consumer(team, `C${n}`, {
      ...shared,
      subscription: defineSubscription({ name: `c${n}`, events: [Changed] }),
      handler: newFunction(team, `H${n}`),
      encryptionKey: new Key(team, `K${n}`),
    });
  }
  return { monitor: statementsOf(Template.fromStack(core), 'InboxMonitorRole'), team: Template.fromStack(team) };
}

it("lets the monitor send by each queue's policy, so that its own does not grow", () => {
  const { monitor, team } = synth(3);
  expect(monitor).toEqual(synth(1).monitor);
  expect(JSON.stringify(monitor)).not.toContain('sqs:');
  expect(JSON.stringify(monitor.find(({ Resource }) => Resource === '*').Condition)).toContain('kms:ViaService');
  const granted = properties(team, 'AWS::SQS::QueuePolicy')
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
    .filter(({ Principal }) => JSON.stringify(Principal).includes('MonitorRole'));
  expect(granted.map(({ Action }) => Action.toSorted())).toEqual(
    Array(3)
      .fill([
        ['sqs:DeleteMessage', 'sqs:GetQueueAttributes', 'sqs:ReceiveMessage'],
        ['sqs:GetQueueAttributes', 'sqs:SendMessage'],
      ])
      .flat(),
  );
});

it.each([Duration.seconds(59), Duration.days(15)])('refuses a maxRetryTime out of range', (maxRetryTime) => {
  expect(() => synth(1, { maxRetryTime })).toThrow(/maxRetryTime, in seconds, is \d+, but must be from 60 to 1209600/);
});

it('refuses a maxRetryTime in which a waiting event would become too old', () => {
  const synthWith = (days) => {
    const stack = new Stack(newApp(), 'Short');
    new Consumer(stack, 'Consumer', {
      subscription: defineSubscription({ name: 'short', events: [Changed] }),
      bus: new Outbox(stack, 'Outbox', { eventRetention: Duration.days(2) }).bus,
      inbox: new Inbox(stack, 'Inbox', { markerRetention: Duration.days(7) }),
      handler: newFunction(stack, 'Handler'),
      queueRetention: Duration.days(1),
      deadLetterRetention: Duration.days(2),
      maxRetryTime: Duration.days(days),
    });
    return () => Template.fromStack(stack);
  };
  expect(synthWith(6)).not.toThrow();
  expect(synthWith(7)).toThrow(/markerRetention must be a day longer than maxRetryTime/);
});
