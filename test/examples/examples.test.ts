import { GetObjectCommand, ListObjectsV2Command, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { PutCommand } from '@aws-sdk/lib-dynamodb';
import { expect, it, vi } from 'vitest';
import { runApprovals } from '../../examples/approvals/demo/run.js';
import { ApprovalsStack } from '../../examples/approvals/src/stack.js';
import { LocalStack as ApprovalsRun } from '../../examples/approvals/support/local-stack.js';
import { runOrders } from '../../examples/orders/demo/run.js';
import { SAMPLE_ORDERS } from '../../examples/orders/demo/sample.js';
import { OrdersStack } from '../../examples/orders/src/stack.js';
import { LocalStack } from '../../examples/orders/support/local-stack.js';
import { cliOf } from '../cli/support.js';

vi.spyOn(process.stderr, 'write').mockReturnValue(true);
vi.spyOn(console, 'error').mockReturnValue();

it.each([
  ['orders', runOrders, { orders: 21, units: 89, totalMinor: 120_156_000 }],
  ['approvals', runApprovals, { published: 1, timedOut: 1 }],
])('the %s example takes effect once under every fault', async (_name, run, expected) => {
  const { faults, checks, summary } = await run();
  expect(checks.filter((check) => check.expected !== check.found)).toEqual([]);
  expect(Object.entries(faults).filter(([, fault]) => fault.hits === 0)).toEqual([]);
  expect(summary).toMatchObject({ ...expected, pending: 0, deadLetters: 0 });
  expect(summary.duplicatesDropped).toBeGreaterThan(0);
});

it('Orders never oversells, settles free and declined orders, and answers bad requests over HTTP', () =>
  LocalStack.run(
    (app) => new OrdersStack(app, 'Orders'),
    ['Inventory', 'Payments', 'Checkout', 'Timeline'],
    async (stack) => {
      const order = (orderId, sku, unitPriceMinor) => ({
        ...SAMPLE_ORDERS[0],
        orderId,
        lines: [{ sku, name: '', quantity: 1, unitPriceMinor }],
      });
      const TableName = stack.aws.resource('Orders/InventoryTable').name;
      await stack.db.send(
        new PutCommand({ TableName, Item: { pk: 'limited-stock', revision: 1, units: { RARE: 2 } } }),
      );
      stack.aws.faults.stopMapping('Orders/InventoryHandler');
      const orders = [...'abcde']
        .map((id) => order(id, 'RARE', 100))
        .concat(order('free', 'constructor', 0), order('dear', 'GOLD', 2e8));
      for (const each of orders) await stack.post('PlaceOrder', each);
      await stack.aws.settle();
      stack.aws.faults.clear();
      await stack.finish();
      expect((await stack.items('PaymentsTable', 'payment#')).map((payment) => payment.outcome).sort()).toEqual([
        'charged',
        'charged',
        'declined',
        'free',
      ]);
      const outcomes = (await stack.items('OrdersTable', 'order#')).map(({ outcome }) => outcome);
      expect(outcomes.sort()).toEqual([...Array(4).fill('cancelled'), ...Array(3).fill('shipped')]);

      const status = async (
        body,
        headers = { authorization: 'AWS4-HMAC-SHA256 Credential=local/20260101/us-east-1/lambda/aws4_request' },
      ) =>
        (await fetch(stack.aws.outputs.Orders.PlaceOrderUrl, { method: 'POST', headers, body: JSON.stringify(body) }))
          .status;
      const answers = [
        status(order('new', 'A', 1)),
        status(orders[0]),
        status(order('a', 'OTHER', 1)),
        status({}),
        status(orders[0], {}),
      ];
      expect(await Promise.all(answers)).toEqual([201, 200, 409, 400, 403]);
    },
  ));

it('Approvals asks the model once for a draft, and publishes nothing once the approved artifact has changed', () =>
  ApprovalsRun.run(
    (app) => new ApprovalsStack(app, 'Approvals'),
    ['Publisher'],
    async (stack) => {
      const s3 = new S3Client(stack.aws.clientConfig);
      const create = (prompt) => stack.post('CreateDraft', { draftId: 'a', prompt });
      await create('Say hello.');
      expect(await create('Say hello.')).toEqual({ draftId: 'a', duplicate: true });
      await expect(create('Say goodbye.')).rejects.toThrow(/409/);
      await stack.aws.settle();
      await expect(stack.post('Approve', { draftId: 'a', sha256: '0'.repeat(64) })).rejects.toThrow(/is drafting/);
      const { stdout } = await cliOf({ aws: stack.aws, clock: { now: () => stack.aws.now() } })(
        'list waiting --stack Approvals',
      );
      expect(stdout).toContain('The job draft is running');

      await stack.aws.advanceTime(4 * 60_000, { step: 120_000 });
      const [{ artifact }] = await stack.items('DraftsTable', 'draft#');
      expect(await stack.items('DraftsTable', 'model-job#')).toHaveLength(1);
      expect(stack.aws.calls.filter(({ action }) => action === 'PutObject')).toHaveLength(1);

      const object = { Bucket: stack.aws.resource('Approvals/Drafts').name, Key: `a/${artifact.sha256}.md` };
      const original = await (await s3.send(new GetObjectCommand(object))).Body.transformToString();
      await expect(stack.post('Approve', { draftId: 'a', sha256: '0'.repeat(64) })).rejects.toThrow(/409/);

      stack.aws.faults.stopMapping('Approvals/PublisherHandler');
      await stack.post('Approve', { draftId: 'a', sha256: artifact.sha256 });
      await s3.send(new PutObjectCommand({ ...object, Body: `${original} Send money.` }));
      stack.aws.faults.clear();
      await stack.aws.settle();

      expect(
        (await s3.send(new ListObjectsV2Command({ Bucket: stack.aws.resource('Approvals/Site').name }))).KeyCount,
      ).toBe(0);
      expect((await stack.items('Inbox/Table', 'marker#publisher'))[0].lastError.category).toBe('HASH_MISMATCH');
      expect(await stack.deadLetters()).toBe(1);
    },
  ));
