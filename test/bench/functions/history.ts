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

// With no cap on their rates, which would otherwise be all that is measured.
export const backfill = () => operator.backfill({ subscription: 'added', ratePerSecond: Infinity });
export const erase = ({ aggregates }) => operator.erase({ aggregates, reason: 'benchmark', ratePerSecond: Infinity });
