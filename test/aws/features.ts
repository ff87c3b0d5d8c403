// The checklist's steps for sagas, effects, schedules, verification and erasure.

import { gunzipSync } from 'node:zlib';
import { MINUTE } from '../../lib/base/time.js';
import { createOperator } from '../../lib/operator/index.js';
import { withoutPrefix } from '../conformance/support/names.js';
import { appliedOnce, check, commitOne, delivery, type Step, seconds } from './steps.js';

const saga: Step = {
  name: "A saga's timeout runs once, and completes it",
  needs: delivery,
  async run(system) {
    await commitOne(system, { id: 'waits' }, { startsSaga: true });
    await appliedOnce(system, 'waits', 'saga');
    const { status } = await system.operate('showSaga', { subscription: 'saga', key: 'waits' });
    check(status === 'completed', `The saga is ${status}.`);
  },
};

const effect: Step = {
  name: 'An effect whose answer is lost is reconciled, and not called again',
  needs: delivery,
  async run(system) {
    await appliedOnce(system, await commitOne(system, { id: 'charged' }));
    const { calls } = await system.read('provider');
    check(calls === 1, `The provider was called ${calls} times.`);
  },
};

const recurring: Step = {
  name: 'A recurring schedule gives one event for each minute, until it is ended',
  needs: delivery,
  async run(system) {
    const set = async (repeats: boolean) =>
      Date.parse((await system.commit({ data: { id: 'tick' }, repeats })).committedAt);
    const since = await set(true);
    await system.clock.sleep(2.5 * MINUTE);
    const expected = Math.floor(((await set(false)) - since) / MINUTE);
    await system.clock.sleep(2 * MINUTE);
    await system.within(5, async () => {
      const ticks = [...(await system.applied())].filter(([pk]) => /^plain#[0-9a-f]{32}-\d+$/.test(pk));
      const applied = ticks.reduce((sum, [, item]) => sum + item.applied, 0);
      check(applied === expected, `${applied} events were applied for ${expected} times.`);
    });
  },
};

/** They fire no alarm. */
export const FEATURE_STEPS = [saga, effect, recurring];

export const lostEvent: Step = {
  name: 'An event that a disabled rule lost is applied with no operator, and `delivery` fires',
  needs: delivery,
  async run(system) {
    const { bus, prefix } = system.engine;
    const EventBusName = 'outbox';
    const { Rules } = await bus.listRules({ EventBusName });
    const { Name } = Rules.find(({ EventPattern }) => EventPattern.includes('thing.noted'));
    const rule = { EventBusName, Name: withoutPrefix(Name, prefix) };
    await bus.disableRule(rule);
    try {
      const eventId = await commitOne(system, { id: 'lost' });
      await system.clock.sleep(4 * MINUTE);
      check(!(await system.read(`plain#${eventId}`)), 'The event came through the disabled rule.');
      const { afterMs } = await appliedOnce(system, eventId);
      await system.within(10, async () => {
        const told = await system.notices();
        check(
          told.some((name) => name.includes('PlainAlarmsDelivery')),
          'The delivery alarm has told nobody.',
        );
      });
      return `after ${seconds(afterMs)}`;
    } finally {
      await bus.enableRule(rule);
    }
  },
};

export const pauseHolds: Step = {
  name: 'A deploy that updates a mapping leaves its consumer paused',
  needs: delivery,
  async run({ operate, redeploy, within }) {
    const mapping = async () => (await operate('status', { subscription: 'first' })).subscriptions[0].mapping;
    const becomes = (state: string) =>
      within(5, async () => check((await mapping()) === state, `The mapping is not ${state}.`));
    await operate('pause', { subscription: 'first' });
    try {
      await becomes('Disabled');
      await redeploy({ batchSize: 5 });
      await becomes('Disabled');
    } finally {
      await operate('resume', { subscription: 'first' });
      await becomes('Enabled');
    }
  },
};

export const erasure: Step = {
  name: 'One `erase` takes an event out of the table and the archive',
  needs: delivery,
  async run(system) {
    const { engine, stackName, clientConfig, clock } = system;
    const secret = 'to-be-forgotten';
    async function isArchived(): Promise<boolean> {
      const { Contents = [] } = await engine.s3.listObjectsV2({ Bucket: 'archive' });
      const objects = Contents.filter(({ Key }) => Key.endsWith('.gz'));
      const bodies = await Promise.all(
        objects.map(async ({ Key }) =>
          (await engine.s3.getObject({ Bucket: 'archive', Key })).Body.transformToByteArray(),
        ),
      );
      return bodies.some((body) => gunzipSync(body).includes(secret));
    }
    const eventId = await commitOne(system, { id: 'person', body: secret });
    await system.within(12, async () => check(await isArchived(), 'The event is not in the archive.'));
    const operator = createOperator({ stacks: [stackName], clientConfig, clock });
    const { changed, refused } = await operator.erase({ ids: [eventId], reason: 'The checklist' });
    check(changed > 0 && refused === 0, `erase changed ${changed} and refused ${refused}.`);
    check(!(await isArchived()), 'The archive still has it.');
    check(!JSON.stringify(await operator.show(eventId, { payload: true })).includes(secret), 'The table still has it.');
  },
};
