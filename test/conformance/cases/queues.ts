import { times } from '../../support/times.js';
import type { Engine } from '../support/engine.js';
import { type Case, outcome } from './case.js';

async function createQueue({ sqs }: Engine, QueueName: string, Attributes = {}) {
  const { QueueUrl } = await sqs.createQueue({ QueueName, Attributes });
  const attributes = async () => (await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ['All'] })).Attributes;
  return {
    QueueUrl,
    attributes,
    send: (MessageBody: string, more = {}) => sqs.sendMessage({ QueueUrl, MessageBody, ...more }),
    receive: async (more = {}) =>
      (await sqs.receiveMessage({ QueueUrl, MessageSystemAttributeNames: ['All'], ...more })).Messages ?? [],
    /** Each entry's outcome. */
    async hide(VisibilityTimeout: number, ...handles: string[]) {
      const Entries = handles.map((ReceiptHandle, n) => ({ Id: `${n}`, ReceiptHandle, VisibilityTimeout }));
      const { Successful = [], Failed = [] } = await sqs.changeMessageVisibilityBatch({ QueueUrl, Entries });
      return [...Successful, ...Failed].sort((a, b) => a.Id - b.Id).map(({ Code }) => Code ?? 'ok');
    },
    async counts() {
      const all = await attributes();
      return ['', 'NotVisible', 'Delayed'].map((state) => all[`ApproximateNumberOfMessages${state}`]).join(' ');
    },
  };
}

async function withOneInFlight(engine: Engine, name: string) {
  const queue = await createQueue(engine, name);
  await queue.send('a');
  return { ...queue, handle: (await queue.receive())[0].ReceiptHandle };
}

export const queues: Case[] = [
  {
    name: 'a message is visible, in flight, delayed or gone',
    async run(engine, id) {
      const { QueueUrl, send, receive, counts } = await createQueue(engine, id, { VisibilityTimeout: '600' });
      await send('later', { DelaySeconds: 900 });
      await send('now');
      const sent = await counts();
      const [{ ReceiptHandle }] = await receive();
      const received = await counts();
      await engine.sqs.deleteMessage({ QueueUrl, ReceiptHandle });
      return [sent, received, await counts()];
    },
    shows: ['1 0 1', '0 1 1', '0 0 1'],
  },
  {
    name: 'a visibility of 0 returns a message, and each receive counts',
    async run(engine, id) {
      const { receive, hide, handle } = await withOneInFlight(engine, id);
      const hidden = await receive();
      await hide(0, handle);
      return [hidden, (await receive({ WaitTimeSeconds: 5 }))[0].Attributes.ApproximateReceiveCount];
    },
    shows: [[], '2'],
  },
  {
    name: 'a bad receipt handle fails only its own entry of a batch',
    async run(engine, id) {
      const { hide, handle } = await withOneInFlight(engine, id);
      return hide(60, handle, 'bad');
    },
    shows: ['ok', 'ReceiptHandleIsInvalid'],
  },
  {
    name: 'a delete refuses a bad receipt handle, and takes a used one',
    async run(engine, id) {
      const { QueueUrl, handle } = await withOneInFlight(engine, id);
      const remove = (ReceiptHandle: string) => outcome(engine.sqs.deleteMessage({ QueueUrl, ReceiptHandle }));
      return [await remove('bad'), await remove(handle), await remove(handle)];
    },
    shows: ['ReceiptHandleIsInvalid', 'ok', 'ok'],
  },
  {
    name: 'a batch of visibility changes holds at most 10',
    async run(engine, id) {
      const { hide, handle } = await withOneInFlight(engine, id);
      return outcome(hide(60, ...times(11, () => handle)));
    },
    shows: 'TooManyEntriesInBatchRequest',
    moto: { shows: 'ok', settledBy: 'TooManyEntriesInBatchRequest names this action' },
  },
  {
    name: 'visibility lasts at most 12 hours',
    async run(engine, id) {
      const { hide, handle } = await withOneInFlight(engine, id);
      return [await hide(43_000, handle), await hide(43_201, handle)].flat();
    },
    shows: ['ok', 'InvalidParameterValue'],
  },
  {
    name: 'a delay lasts at most 15 minutes',
    run: async (engine, id) => outcome((await createQueue(engine, id)).send('a', { DelaySeconds: 901 })),
    shows: 'InvalidParameterValue',
  },
  {
    name: 'a receive takes at most 10 messages',
    run: async (engine, id) => outcome((await createQueue(engine, id)).receive({ MaxNumberOfMessages: 11 })),
    shows: 'InvalidParameterValue',
  },
  {
    name: 'a message moves to the DLQ after its last receive, with its id and time',
    async run(engine, id) {
      const deadLetters = await createQueue(engine, `${id}dead`);
      const deadLetterTargetArn = (await deadLetters.attributes()).QueueArn;
      const RedrivePolicy = JSON.stringify({ deadLetterTargetArn, maxReceiveCount: 2 });
      const { send, receive } = await createQueue(engine, id, { VisibilityTimeout: '0', RedrivePolicy });
      await send('a');
      const receives = [await receive(), await receive(), await receive()];
      const [[first], [dead]] = [receives[0], await deadLetters.receive()];
      const sameTime = dead.Attributes.SentTimestamp === first.Attributes.SentTimestamp;
      return [receives.map(({ length }) => length), dead.MessageId === first.MessageId, sameTime];
    },
    shows: [[1, 1, 0], true, true],
  },
  {
    name: 'message attributes come only on request',
    async run(engine, id) {
      const { send, receive } = await createQueue(engine, id, { VisibilityTimeout: '0' });
      await send('a', { MessageAttributes: { runs: { DataType: 'String', StringValue: '1 2' } } });
      const [[plain], [asked]] = [await receive(), await receive({ MessageAttributeNames: ['All'] })];
      return [plain.MessageAttributes?.runs, asked.MessageAttributes.runs.StringValue];
    },
    shows: [undefined, '1 2'],
  },
  {
    name: 'a body holds 1 MiB',
    async run(engine, id) {
      const { send } = await createQueue(engine, id);
      return [await outcome(send('x'.repeat(1_048_576))), await outcome(send('x'.repeat(1_048_577)))];
    },
    shows: ['ok', 'InvalidParameterValue'],
  },
  {
    name: 'a body may hold an emoji, but not U+FFFF',
    async run(engine, id) {
      const { send } = await createQueue(engine, id);
      return [await outcome(send('😀')), await outcome(send('\uffff'))];
    },
    shows: ['ok', 'InvalidMessageContents'],
    moto: { shows: ['ok', 'ok'], settledBy: 'SendMessage lists the characters, and names this error' },
  },
  {
    name: 'a missing queue is an error',
    async run(engine, id) {
      const { QueueUrl, send } = await createQueue(engine, id);
      await engine.sqs.deleteQueue({ QueueUrl });
      return [await outcome(send('a')), await outcome(engine.sqs.getQueueUrl({ QueueName: id }))];
    },
    shows: ['QueueDoesNotExist', 'QueueDoesNotExist'],
  },
];
