import { setTimeout } from 'node:timers/promises';
import { createOperator } from 'dynamodb-outbox/operator';
import { DEFAULTS } from '../../../lib/deployment/settings.js';

const describe = (kind, fields) =>
  JSON.stringify({ dynamodbOutbox: 1, kind, path: kind, busArn: 'bus', ...DEFAULTS, ...fields });
const url = (name) => `${process.env.AWS_ENDPOINT_URL}/000000000000/${name}`;

const outputs = {
  outbox: describe('outbox', { tableName: 'outbox', archive: { bucket: 'archive', prefix: '' } }),
  consumer: describe('consumer', {
    types: { shop: ['placed'] },
    subscription: 'added',
    inboxTableName: 'inbox',
    queueUrl: url('queue'),
    deadLetterQueueUrl: url('dead-letters'),
  }),
};
const operator = createOperator({ outputs: { Bench: outputs } });

// Its wait for publishers is the same whatever it erases, and is left out.
const clock = { sleep: (ms) => setTimeout(ms < 1000 ? ms : 0) };
const eraser = createOperator({ outputs: { Bench: outputs }, clock });

// With no cap on its rate, which would otherwise be all that is measured.
export const backfill = () => operator.backfill({ subscription: 'added', ratePerSecond: Infinity });
export const erase = ({ aggregates }) => eraser.erase({ aggregates, reason: 'benchmark' });
