import { LambdaClient } from '@aws-sdk/client-lambda';
import { ReceiveMessageCommand, SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { describe, expect, test } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { cliOf } from '../cli/support.js';
import { collect, intercepted, startStack } from './stack.js';

const plain = { subscription: 'plain' };

describe('a dead-letter queue', () => {
  async function withLetters(count) {
    const stack = await startStack();
    const QueueUrl = stack.queueUrl('plain', 'DeadLetterQueue');
    const ids = [];
    for (let index = 0; index < count; index++) {
      ids.push((await stack.sqs.send(new SendMessageCommand({ QueueUrl, MessageBody: `${index}` }))).MessageId);
    }
    return { ...stack, QueueUrl, firstId: ids[0] };
  }

  test('is read whole though short polls give nothing, and a long poll or the count is wrong', async () => {
    const { aws, settings, QueueUrl } = await withLetters(12);
    for (const { emptyLongPolls, countLags } of [{ countLags: true }, { emptyLongPolls: 2 }]) {
      let left = emptyLongPolls ?? 0;
      const client = new SQSClient({ ...aws.clientConfig, useQueueUrlAsEndpoint: false });
      const sqs = intercepted(client, (action, input, send) => {
        if (action === 'GetQueueAttributes' && countLags) return {};
        if (action !== 'ReceiveMessage') return send();
        if (input.WaitTimeSeconds === 0 || input.QueueUrl !== QueueUrl || left-- > 0) return {};
        return send({ ...input, WaitTimeSeconds: 0 });
      });
      const operator = createOperator({ ...settings, clients: { sqs } });
      expect(await collect(operator.list('dead-letters', plain))).toHaveLength(12);
    }
  });

  test('has a message sent on once, though SQS gives it again after its delete', async () => {
    const { aws, settings, QueueUrl } = await withLetters(1);
    let given: unknown;
    let deletes = 0;
    const client = new SQSClient({ ...aws.clientConfig, useQueueUrlAsEndpoint: false });
    const sqs = intercepted(client, async (action, input, send) => {
      if (action === 'DeleteMessage' && ++deletes === 1) return {};
      if (action !== 'ReceiveMessage') return send();
      if (input.QueueUrl === QueueUrl && deletes === 1) return given;
      const output = await send({ ...input, WaitTimeSeconds: 0 });
      if (output.Messages?.length) given = output;
      return output;
    });
    const report = await createOperator({ ...settings, clients: { sqs } }).redrive({ ...plain, all: true });
    expect([report.changed, deletes]).toEqual([1, 2]);
  });

  test('does not pass for empty while another reader hides its messages', async () => {
    const stack = await withLetters(3);
    const { operator, sqs, QueueUrl } = stack;
    await sqs.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 2, VisibilityTimeout: 600 }));

    const { code, stdout } = await cliOf(stack)('list dead-letters --subscription plain');
    expect([code, stdout]).toEqual([1, expect.stringMatching(/handler.*SQS counts 2 more/s)]);
    const { changes } = await operator.retry({ ...plain, all: true });
    expect(changes).toMatchObject([
      { outcome: 'changed', advice: { code: 'sent-unreadable' } },
      { outcome: 'refused', advice: { code: 'letters-unseen', count: 2 } },
    ]);
  });

  test('is searched no further than the named messages', async () => {
    const { aws, operator, calls, firstId } = await withLetters(80);
    const since = aws.calls.length;
    const report = await operator.redrive({ ...plain, from: 'handler', ids: [firstId] });
    expect([report.changed, calls('ReceiveMessage', since).length]).toEqual([1, 1]);
  });
});

test('pause and resume wait until Lambda has finished, or say that it has not', async () => {
  const { aws, settings, list } = await startStack();
  let readsLeft = 0;
  const lambda = intercepted(new LambdaClient(aws.clientConfig), async (action, _input, send) => {
    const output = await send();
    if (action === 'UpdateEventSourceMapping') readsLeft = 4;
    return readsLeft-- > 0 ? { ...output, State: output.State.replace(/ed$/, 'ing') } : output;
  });
  const operator = createOperator({ ...settings, clients: { lambda } });
  const run = async (command, options = {}) =>
    (await operator[command]({ ...plain, ...options })).changes.map(
      ({ outcome, advice }) => `${outcome} ${advice.code}`,
    );

  expect(await run('pause', { waitSeconds: 0 })).toEqual(['changed change-requested', 'refused mapping-in-between']);
  expect(await run('pause', { waitSeconds: 0 })).toEqual(['refused mapping-in-between']);
  expect([await run('pause'), readsLeft < 0]).toEqual([['unchanged already-paused'], true]);
  expect([await run('resume'), readsLeft < 0]).toEqual([['changed resumed'], true]);
  expect((await list('audit')).map(({ changed }) => changed)).toEqual([1, 1]);
});
