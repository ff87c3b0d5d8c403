import { CloudFormationService } from './cloudformation/service.js';
import { Alarms } from './cloudwatch/alarms.js';
import { Courier } from './courier.js';
import { DynamoService } from './dynamodb/service.js';
import { EventsService } from './events/service.js';
import type { Faults } from './faults.js';
import { BucketNotifications } from './fauxqs/notifications.js';
import { S3Service } from './fauxqs/s3-service.js';
import { queueUrl, SqsService } from './fauxqs/sqs-service.js';
import type { FauxqsThread } from './fauxqs/thread.js';
import { Gateway } from './gateway.js';
import { Endpoints } from './http-apis/endpoints.js';
import { Functions } from './lambda/functions.js';
import { Mappings } from './lambda/mappings.js';
import { QueueMapping } from './lambda/queue-mapping.js';
import { LambdaService } from './lambda/service.js';
import { type SendReport, StreamMapping } from './lambda/stream-mapping.js';
import { SecretsService } from './secrets/service.js';
import type { Context, Deployed } from './service.js';
import { SnsService } from './sns/service.js';
import { SsmService } from './ssm/service.js';
import type { LocalOptions } from './types.js';

export type Services = ReturnType<typeof createServices>;

/** Makes every service, and wires those that send to each other. None does any work before it has resources. */
export function createServices(context: Context, fauxqs: FauxqsThread, faults: Faults, options: LocalOptions) {
  const gateway = new Gateway(context, faults);
  const courier = new Courier(context, gateway);
  const dynamodb = new DynamoService(context, (): void => mappings.wake(StreamMapping));
  const sqs = new SqsService(context, fauxqs.queues, (): void => mappings.wake(QueueMapping));
  const sns = new SnsService(context, courier);
  const events = new EventsService(context, courier, (event) => faults.copiesOf(event));
  const notifications = new BucketNotifications(context, courier, events);
  const s3 = new S3Service(context, fauxqs.buckets, notifications);
  const functions = new Functions(context, gateway, options.functions ?? {});

  /** Only a bucket gets the records themselves. */
  const sendReport: SendReport = async (from, to, key, report, payload) => {
    const { type, name = '' } = context.deployment.runsAt(to) ?? {};
    const body = JSON.stringify(report);
    if (type === 'AWS::S3::Bucket') await s3.put(name, key, JSON.stringify({ ...report, payload }));
    else if (type === 'AWS::SNS::Topic') await sns.call({ action: 'Publish', input: { TopicArn: to, Message: body } });
    else if (!type) await courier.send({ from, to, body });
    else
      await sqs.call({ action: 'SendMessage', input: { QueueUrl: queueUrl(context.endpoint, to), MessageBody: body } });
  };
  const mappings: Mappings = new Mappings(context, functions, { dynamodb, queues: fauxqs.queues, sendReport });
  const endpoints = new Endpoints(context, functions, gateway.callers);
  const alarms = new Alarms(context);

  Object.assign(gateway.services, {
    dynamodb,
    sqs,
    sns,
    s3,
    events,
    lambda: new LambdaService(context, functions, mappings),
    ssm: new SsmService(context),
    secretsmanager: new SecretsService(context),
    cloudformation: new CloudFormationService(context),
  });
  // A part comes after those whose resources it needs, since these may turn out to be inert.
  const deployed: Deployed[] = [dynamodb, sqs, s3, functions, mappings, sns, events, notifications, endpoints, alarms];
  return { gateway, deployed, dynamodb, sqs, events, functions, mappings, endpoints, alarms };
}
