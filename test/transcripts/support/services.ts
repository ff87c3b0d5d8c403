import { ServiceError } from '../../../lib/local/wire.js';

// What the package asks of SQS, S3, EventBridge and Lambda, with state that a test can set. Each change is noted.

const missing = (name) => new ServiceError(name, 'It does not exist.', 404);

export function createQueues(now, note) {
  const queues = new Map();
  let messages = 0;
  function queue(url) {
    const name = url.split('/').at(-1);
    if (!queues.has(name)) {
      const attributes = { RedrivePolicy: JSON.stringify({ deadLetterTargetArn: `arn:aws:sqs:::${name}-dlq` }) };
      queues.set(name, { name, messages: [], attributes });
    }
    return queues.get(name);
  }
  function add(url, Body, MessageAttributes?, sentAt = now()) {
    const MessageId = `m${++messages}`;
    const Attributes = { SentTimestamp: `${sentAt}` };
    queue(url).messages.push({
      MessageId,
      ReceiptHandle: MessageId,
      Body,
      Attributes,
      MessageAttributes,
      hiddenUntil: 0,
    });
    return MessageId;
  }
  function send({ QueueUrl, MessageBody, MessageAttributes, DelaySeconds: delay }) {
    const runs = MessageAttributes?.['outbox-redrives'].StringValue;
    note(`send to ${queue(QueueUrl).name}`, MessageBody, (runs || delay !== undefined) && { runs, delay });
    add(QueueUrl, MessageBody, MessageAttributes);
  }
  const visible = (url) => queue(url).messages.filter(({ hiddenUntil }) => hiddenUntil <= now());
  const actions = {
    GetQueueAttributes: ({ QueueUrl }) => ({
      Attributes: {
        ApproximateNumberOfMessages: `${visible(QueueUrl).length}`,
        ApproximateNumberOfMessagesNotVisible: `${queue(QueueUrl).messages.length - visible(QueueUrl).length}`,
        ...queue(QueueUrl).attributes,
      },
    }),
    ReceiveMessage({ QueueUrl, MaxNumberOfMessages, VisibilityTimeout: hide, WaitTimeSeconds: wait }) {
      const Messages = visible(QueueUrl).slice(0, MaxNumberOfMessages);
      for (const message of Messages) message.hiddenUntil = now() + hide * 1000;
      if (Messages.length > 0) note(`receive ${Messages.length} from ${queue(QueueUrl).name}`, { hide, wait });
      return { Messages };
    },
    DeleteMessage({ QueueUrl, ReceiptHandle }) {
      note(`delete ${ReceiptHandle} from ${queue(QueueUrl).name}`);
      queue(QueueUrl).messages = queue(QueueUrl).messages.filter((message) => message.ReceiptHandle !== ReceiptHandle);
    },
    ChangeMessageVisibilityBatch({ QueueUrl, Entries }) {
      note(
        `show in ${queue(QueueUrl).name}: ${Entries.map((e) => `${e.ReceiptHandle} after ${e.VisibilityTimeout}`).join(', ')}`,
      );
      for (const { ReceiptHandle, VisibilityTimeout } of Entries) {
        const message = queue(QueueUrl).messages.find((each) => each.ReceiptHandle === ReceiptHandle);
        if (message) message.hiddenUntil = now() + VisibilityTimeout * 1000;
      }
    },
    SendMessage: send,
    SendMessageBatch({ QueueUrl, Entries }) {
      for (const entry of Entries) send({ QueueUrl, ...entry });
      return { Successful: Entries };
    },
  };
  return { queue, add, actions };
}

export function createObjects(now, note) {
  const objects = new Map();
  let writes = 0;
  const put = (path, body, at = now()) =>
    objects.set(path, { body: Buffer.from(body), ETag: `${++writes}`, LastModified: new Date(at) });
  function get({ Bucket, Key }) {
    const object = objects.get(`${Bucket}/${Key}`);
    if (!object) throw missing('NoSuchKey');
    return { ...object, ContentLength: object.body.length, Body: { transformToByteArray: async () => object.body } };
  }
  const actions = {
    GetObject: get,
    HeadObject: get,
    PutObject({ Bucket, Key, Body, IfMatch, IfNoneMatch }) {
      const stored = objects.get(`${Bucket}/${Key}`);
      if ((IfNoneMatch && stored) || (IfMatch && IfMatch !== stored?.ETag)) {
        throw new ServiceError('PreconditionFailed', 'A precondition did not hold.', 412);
      }
      note(`put s3://${Bucket}/${Key}`, Body);
      put(`${Bucket}/${Key}`, Body);
    },
    DeleteObject({ Bucket, Key }) {
      note(`delete s3://${Bucket}/${Key}`);
      objects.delete(`${Bucket}/${Key}`);
    },
    ListObjectsV2({ Bucket, Prefix, StartAfter = '', Delimiter }) {
      const Contents = [...objects.keys()]
        .filter((path) => path.startsWith(`${Bucket}/${Prefix}`) && path > `${Bucket}/${StartAfter}`)
        .sort()
        .map((path) => ({
          Key: path.slice(Bucket.length + 1),
          Size: objects.get(path).body.length,
          ...objects.get(path),
        }));
      if (!Delimiter) return { Contents };
      const folders = Contents.map(({ Key }) => Key.slice(0, Key.indexOf(Delimiter, Prefix.length) + 1));
      return { CommonPrefixes: [...new Set(folders)].filter(Boolean).map((folder) => ({ Prefix: folder })) };
    },
  };
  return { put, remove: (path) => objects.delete(path), actions };
}

export function createWiring(note) {
  const rules = new Map();
  const mappings = new Map();
  const bus = { exists: true, refuses: (_entry): string | undefined => undefined };
  const find = (map, key) => {
    if (!map.has(key)) throw missing('ResourceNotFoundException');
    return map.get(key);
  };
  const actions = {
    DescribeEventBus() {
      if (!bus.exists) throw missing('ResourceNotFoundException');
    },
    DescribeRule: ({ Name }) => find(rules, Name),
    ListTargetsByRule: ({ Rule }) => find(rules, Rule),
    ListRules: ({ EventBusName }) => ({ Rules: [...rules.values()].filter(({ busArn }) => busArn === EventBusName) }),
    PutEvents: ({ Entries }) => ({
      Entries: Entries.map((entry) => {
        const ErrorCode = bus.refuses(entry);
        const trace = entry.TraceHeader && { trace: entry.TraceHeader };
        note(
          ErrorCode ? `refuse with ${ErrorCode}` : `publish ${entry.Source} ${entry.DetailType}`,
          entry.Detail,
          trace,
        );
        return ErrorCode ? { ErrorCode } : { EventId: 'accepted' };
      }),
    }),
    GetEventSourceMapping: ({ UUID }) => find(mappings, UUID),
    UpdateEventSourceMapping({ UUID, Enabled }) {
      find(mappings, UUID).State = Enabled ? 'Enabled' : 'Disabled';
      note(`${Enabled ? 'enable' : 'disable'} ${UUID}`);
    },
  };
  return { rules, mappings, bus, actions };
}
