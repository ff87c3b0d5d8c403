import type { Engine } from '../support/engine.js';
import { type Case, drain, outcome } from './case.js';

const attribute = (DataType: string, StringValue: string) => ({ v: { DataType, StringValue } });

/** The settings of each subscription, which has a topic and a queue of its own name. */
export const SUBSCRIPTIONS = {
  wrapped: {},
  filtered: { rawMessageDelivery: true, filterPolicy: { v: [{ prefix: 'a' }, { numeric: ['>', 1] }] } },
  body: { rawMessageDelivery: true, filterPolicyScope: 'MessageBody', filterPolicy: { order: { n: [1] } } },
};

async function delivered(engine: Engine, name: keyof typeof SUBSCRIPTIONS, ...messages: object[]) {
  for (const message of messages) await engine.sns.publish({ TopicArn: engine.arn('sns', name), ...message });
  return (await drain(engine, name)).sort();
}

export const topics: Case[] = [
  {
    name: 'a queue gets the message in a notification',
    async run(engine) {
      const message = { Message: 'é', Subject: 'Hi', MessageAttributes: attribute('String', 'a') };
      const { Type, Subject, Message, MessageAttributes, TopicArn } = JSON.parse(
        (await delivered(engine, 'wrapped', message))[0],
      );
      return [Type, Subject, Message, MessageAttributes, TopicArn === engine.arn('sns', 'wrapped')];
    },
    shows: ['Notification', 'Hi', 'é', { v: { Type: 'String', Value: 'a' } }, true],
  },
  {
    name: 'a filter policy reads attributes by their type',
    run: (engine) =>
      delivered(
        engine,
        'filtered',
        { Message: 'prefix', MessageAttributes: attribute('String', 'ab') },
        { Message: 'other', MessageAttributes: attribute('String', 'b') },
        { Message: 'large', MessageAttributes: attribute('Number', '2') },
        { Message: 'small', MessageAttributes: attribute('Number', '1') },
        { Message: 'none' },
      ),
    shows: ['large', 'prefix'],
  },
  {
    name: 'a filter policy can read the body',
    run: (engine) =>
      delivered(
        engine,
        'body',
        { Message: '{"order":{"n":1}}' },
        { Message: '{"order":{"n":2}}' },
        { Message: 'text' },
      ),
    shows: ['{"order":{"n":1}}'],
  },
  {
    name: 'a missing topic, a long message and a large batch are refused',
    run: async (engine) => {
      const TopicArn = engine.arn('sns', 'body');
      const PublishBatchRequestEntries = [...'abcdefghijk'].map((Id) => ({ Id, Message: Id }));
      return [
        await outcome(engine.sns.publish({ TopicArn: engine.arn('sns', 'missing'), Message: 'a' })),
        await outcome(engine.sns.publish({ TopicArn, Message: 'x'.repeat(262_145) })),
        await outcome(engine.sns.publishBatch({ TopicArn, PublishBatchRequestEntries })),
      ];
    },
    shows: ['NotFoundException', 'InvalidParameterException', 'TooManyEntriesInBatchRequestException'],
  },
];
