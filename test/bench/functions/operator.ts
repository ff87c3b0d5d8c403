import { createOperator } from 'dynamodb-outbox/operator';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import { routingOf } from '../../../lib/events/routing.js';
import { SUBSCRIPTIONS } from './contracts.js';

const describe = (kind, fields) =>
  JSON.stringify({ dynamodbOutbox: 1, kind, path: kind, busArn: 'bus', ...DEFAULTS, ...fields });

const outputs = {
  outbox: describe('outbox', { tableName: 'outbox' }),
  consumer: describe('consumer', {
    ...routingOf(SUBSCRIPTIONS.unordered),
    subscription: 'unordered',
    inboxTableName: 'inbox',
    queueUrl: `${process.env.AWS_ENDPOINT_URL}/000000000000/queue`,
  }),
};
const operator = createOperator({ outputs: { Bench: outputs } });

/** With no cap on its rate, which would otherwise be all that is measured. */
export const replay = () => operator.replay({ subscription: 'unordered', ratePerSecond: Infinity });

export const verify = () => operator.verify();
