import { join } from 'node:path';
import { Duration, Stack } from 'aws-cdk-lib';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { beforeAll, describe, expect, it } from 'vitest';
import { createOutbox } from '../../lib/index.js';
import { type LocalAws, startLocal } from '../../lib/testing/index.js';
import { actionsOf, build, newApp, newFunction, properties } from '../cdk/support.js';
import { cliOf } from '../cli/support.js';
import { bundleInto } from '../support/bundles.js';
import { instantClock, MINUTE, scratchFolder } from '../support/fixture.js';
import { defineCheckout, Imported, Paid, Placed, Reserved } from './checkout.js';

const subscription = defineCheckout();
const outboxOf = (stack) => stack.node.findChild('Outbox');

/** `build` makes its props before its outbox, so the consumer's are read late. */
const withSaga = (more = () => ({}), stack?) =>
  build(
    (scope) => ({
      handler: more(scope).handler,
      consumer: {
        subscription,
        get outbox() {
          return outboxOf(scope);
        },
        ...more(scope).consumer,
      },
    }),
    stack,
  );

describe('the construct', () => {
  it('refuses timeouts with no outbox, and maxAge with no saga', () => {
    expect(build(() => ({ consumer: { subscription } })).template).toThrow('Give its Consumer an outbox');
    expect(build(() => ({ consumer: { maxAge: Duration.days(1) } })).template).toThrow('maxAge is for a saga');
  });

  it('lets a reader get its sagas, and no other item', () => {
    const { stack, consumer, template } = withSaga();
    consumer.grantReadSagas(newFunction(stack, 'Reader'));
    const made = template();
    expect(actionsOf(made, 'Reader')).toEqual(['dynamodb:GetItem']);
    const text = JSON.stringify(made.toJSON());
    expect(text).toContain('"ForAllValues:StringLike":{"dynamodb:LeadingKeys":["saga#checkout#*"]}');
    expect(text).toContain('OUTBOX_SAGAS');
    const plain = build(() => ({}));
    expect(() => plain.consumer.grantReadSagas(newFunction(plain.stack, 'Reader'))).toThrow('is for a saga');
  });

  it("routes timeouts from the outbox's bus, past where, and grants the eraser a read", () => {
    const saga = defineCheckout({ where: { tenant: ['t7'] } });
    const busOf = (stack) => stack.node.tryFindChild('Other') ?? new EventBus(stack, 'Other');
    const { stack, consumer, template } = withSaga((scope) => ({
      consumer: { subscription: saga, bus: busOf(scope) },
    }));
    consumer.grantErase(newFunction(stack, 'Eraser'));
    const made = template();
    const rules = properties(made, 'AWS::Events::Rule').filter(({ EventPattern }) => EventPattern?.$or);
    expect(rules.map(({ EventBusName }) => EventBusName.Ref)).toEqual([
      expect.stringMatching(/^Other/),
      expect.stringMatching(/^OutboxBus/),
    ]);
    expect(rules[1].EventPattern.$or).toContainEqual({
      source: ['dynamodb-outbox.saga'],
      'detail-type': ['checkout.timeout'],
    });
    expect(actionsOf(made, 'Eraser')).toContain('dynamodb:GetItem');
  });
});

describe('a deployed saga', () => {
  let aws: LocalAws;
  let cli: ReturnType<typeof cliOf>;
  const json = async (line) => JSON.parse((await cli(`${line} --json`)).stdout);
  const typesFor = (orderId) =>
    aws.events.filter(({ detail }) => detail.data?.orderId === orderId).map((event) => event['detail-type']);

  async function commit(orderId, ...definitions) {
    const tableName = aws.resource('Test/Outbox/Table').name;
    const outbox = createOutbox({ tableName, clientConfig: aws.clientConfig, clock: instantClock(aws) });
    await outbox.commit({ events: definitions.map((definition) => definition.create({ orderId })) });
    await aws.settle();
  }

  beforeAll(async () => {
    const folder = bundleInto(scratchFolder(), { index: join(__dirname, 'handler.ts') });
    const app = newApp();
    const more = { handler: { code: Code.fromAsset(folder) }, consumer: { maxAge: Duration.minutes(16) } };
    withSaga(() => more, new Stack(app, 'Test'));
    aws = await startLocal({ app });
    cli = cliOf({ aws, clock: instantClock(aws) });
    await commit('unpaid', Placed);
    await commit('ended', Placed, Reserved);
    await commit('stuck #1', Imported);
    await commit('early', Paid);
    return () => aws.stop();
  });

  it('is shown with its timeouts and history, and its state only on request', async () => {
    const { stdout } = await cli('saga show ended --subscription checkout');
    expect(stdout).toMatch(/ended +open.*payment +\d{4}.*placed.*reserved.*timeline --workflow checkout:ended/s);
    expect(stdout).not.toContain('seen');
    expect(await json('saga show ended --subscription checkout --state')).toMatchObject({
      state: { seen: ['placed', 'reserved'] },
    });
    expect(await cli('saga show nobody --subscription checkout')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no saga with that key'),
    });
  });

  it('is ended by hand with a reason, and only then loses the state that an erasure named', async () => {
    const erase = 'erase --saga checkout/ended --reason T-2 --yes';
    expect(await json(erase)).toMatchObject({ changed: 0, changes: [{ advice: { code: 'saga-still-open' } }] });
    expect((await cli('saga end ended --subscription checkout')).code).toBe(2);
    const end = 'saga end ended --subscription checkout --reason T-1';
    expect([(await json(`${end} --dry-run`)).changed, (await json(end)).changed, (await json(end)).changed]).toEqual([
      1, 1, 0,
    ]);
    expect(await json('list audit')).toMatchObject([
      { action: 'saga end', reason: 'T-1', changed: 1 },
      { action: 'erase' },
    ]);
    expect(await json(erase)).toMatchObject({ refused: 0, changes: [{ advice: { code: 'no-saga-state' } }] });
    expect(await json('list sagas --status ended')).toMatchObject([
      { key: 'ended', erased: true, audit: { reason: 'T-1' }, timeouts: [] },
    ]);
  });

  it('times out through the bus, unless it was ended, and refunds what is paid after that', async () => {
    await aws.advanceTime(17 * MINUTE);
    await commit('unpaid', Paid);
    expect([typesFor('unpaid'), typesFor('ended')]).toEqual([
      ['placed', 'cancelled', 'paid', 'refund-due'],
      ['placed', 'reserved'],
    ]);
  });

  it('keeps an early event waiting past its receives, and applies it as soon as the start has come', async () => {
    expect(await json('list waiting')).toMatchObject([{ eventType: 'paid', lastError: { category: 'RETRY_LATER' } }]);
    await commit('early', Imported);
    expect(typesFor('early')).toEqual(['paid', 'imported', 'shipped']);
    await aws.advanceTime(MINUTE);
  });

  it('alarms when one is open beyond maxAge, and is listed by status and age', async () => {
    expect(
      aws
        .alarms()
        .filter(({ state }) => state === 'ALARM')
        .map(({ path }) => path),
    ).toEqual(['Test/Plain/Alarms/Stuck']);
    const { problems, subscriptions } = await json('status');
    expect([problems.length, subscriptions[0].openSagas]).toEqual([1, 1]);
    expect(await json(problems[0].command.replace('outbox ', ''))).toMatchObject([{ key: 'stuck #1', overdue: true }]);
    expect(await json('list sagas --since 10m')).toEqual([]);
    expect((await json('list sagas --status completed')).map(({ key }) => key)).toEqual(['unpaid', 'early']);
    expect((await cli('list failed --status open')).stderr).toContain('Only the list sagas');
  });

  it('is covered by verify and doctor, its timeouts too', async () => {
    expect(await json('verify --grace 0s')).toMatchObject({
      ok: true,
      subscriptions: [{ counts: { done: 9, missing: 0 } }],
    });
    expect((await json('doctor')).checks.filter(({ ok }) => !ok)).toEqual([]);
    const { omissions } = await json('verify --until 2020-01-01');
    const quiet = omissions.find(({ advice }) => advice.code === 'sources-unseen');
    expect(quiet.advice.sources).not.toContain('dynamodb-outbox.saga');
  });
});
