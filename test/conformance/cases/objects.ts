import { type Case, drain, outcome } from './case.js';

const Bucket = 'bucket';

export const objects: Case[] = [
  {
    name: 'an object comes back byte for byte, under any key',
    async run({ s3 }, id) {
      const Key = `${id}/a b+é%20?.json`;
      await s3.putObject({ Bucket, Key, Body: Buffer.from([0, 255, 10]), ContentType: 'application/json' });
      const { Body, ContentLength, ContentType } = await s3.getObject({ Bucket, Key });
      const { Contents } = await s3.listObjectsV2({ Bucket, Prefix: `${id}/` });
      return [[...(await Body.transformToByteArray())], ContentLength, ContentType, Contents[0].Key === Key];
    },
    shows: [[0, 255, 10], 3, 'application/json', true],
  },
  {
    name: 'a put replaces an object, unless it is conditional',
    async run({ s3 }, Key) {
      for (const Body of ['first', 'second']) await s3.putObject({ Bucket, Key, Body });
      const third = await outcome(s3.putObject({ Bucket, Key, Body: 'third', IfNoneMatch: '*' }));
      return [third, await (await s3.getObject({ Bucket, Key })).Body.transformToString()];
    },
    shows: ['PreconditionFailed', 'second'],
  },
  {
    name: 'a put with If-Match needs the stored ETag',
    async run({ s3 }, Key) {
      const replace = (IfMatch) => outcome(s3.putObject({ Bucket, Key, Body: 'next', IfMatch }));
      const missing = await replace('"0"');
      const { ETag } = await s3.putObject({ Bucket, Key, Body: 'first' });
      return [missing, await replace(ETag), await replace(ETag)];
    },
    shows: ['NoSuchKey', 'ok', 'PreconditionFailed'],
  },
  {
    name: 'object events reach a queue, by their prefix',
    async run(engine) {
      for (const Key of ['in-a b.txt', 'out-a']) await engine.s3.putObject({ Bucket: 'watched', Key, Body: 'abc' });
      const records = (await drain(engine, 'objects')).flatMap((body) => JSON.parse(body).Records ?? []);
      return records.map(({ eventName, s3: { bucket, object } }) => [eventName, bucket.name, object.key, object.size]);
    },
    shows: [['ObjectCreated:Put', 'watched', 'in-a+b.txt', 3]],
  },
  {
    name: 'object events reach the default bus',
    async run(engine) {
      await engine.s3.putObject({ Bucket: 'watched', Key: 'bridged', Body: 'abc' });
      await engine.s3.deleteObject({ Bucket: 'watched', Key: 'bridged' });
      const events = (await drain(engine, 'bridged')).map((body) => JSON.parse(body));
      return events
        .map(({ detail, ...event }) => [event['detail-type'], event.resources, detail.bucket.name, detail.reason])
        .sort();
    },
    shows: [
      ['Object Created', ['arn:aws:s3:::watched'], 'watched', 'PutObject'],
      ['Object Deleted', ['arn:aws:s3:::watched'], 'watched', 'DeleteObject'],
    ],
    moto: {
      shows: [
        ['Object Created', ['arn:aws:s3:::watched'], 'watched', 'ObjectCreated'],
        ['Object Deleted', ['arn:aws:s3:::watched'], 'watched', 'ObjectRemoved'],
        ['Object Tags Added', ['arn:aws:s3:::watched'], 'watched', 'ObjectTagging'],
      ],
      settledBy: 'S3 user guide, EventBridge event message structure: the reason is the API call',
    },
  },
  {
    name: 'a missing key or bucket is an error, except to a delete',
    run: async ({ s3 }, Key) => [
      await outcome(s3.getObject({ Bucket, Key })),
      await outcome(s3.headObject({ Bucket, Key })),
      await outcome(s3.getObject({ Bucket: 'missing', Key })),
      await outcome(s3.deleteObject({ Bucket, Key })),
    ],
    shows: ['NoSuchKey', 'NotFound', 'NoSuchBucket', 'ok'],
  },
];
