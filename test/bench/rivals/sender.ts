import { SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs';
import { chunk } from '../../../lib/base/batches.js';
import { clientSettings } from './client-settings.js';

const sqs = new SQSClient(clientSettings());
const QueueUrl = `${process.env.AWS_ENDPOINT_URL}/000000000000/queue`;

/** The limit: it is handed the messages, reads nothing, and sends all its batches at once. */
export async function bare({ bodies }) {
  const send = (batch) =>
    sqs.send(
      new SendMessageBatchCommand({
        QueueUrl,
        Entries: batch.map((MessageBody, at) => ({ Id: `${at}`, MessageBody })),
      }),
    );
  await Promise.all(chunk(bodies, 10).map(send));
}
