import { Duration } from 'aws-cdk-lib';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { expect, it } from 'vitest';
import { actionsOf, build, newFunction, properties, statementsOf } from './support.js';

const writtenKeys = (template, role) =>
  statementsOf(template, role)
    .filter(({ Action }) => [Action].flat().includes('s3:PutObject'))
    .map(({ Resource }) => Resource['Fn::Join'][1].at(-1));

it('makes no bucket, function or alarm for an archive that is not asked for', () => {
  const { outbox, template } = build();
  expect(outbox.archive).toBeUndefined();
  expect(Object.keys(template().toJSON().Resources).filter((id) => /archive/i.test(id))).toEqual([]);
});

it("encrypts the archive with the outbox's key, and lets the archiver do nothing but read the table, keep its place and add objects", () => {
  const { outbox, template } = build((stack) => ({ outbox: { archive: true, encryptionKey: new Key(stack, 'Key') } }));
  const made = template();
  expect(outbox.archive.bucket.node.id).toBe('Archive');
  expect(Object.keys(outbox.alarms).filter((name) => name.startsWith('archive'))).toEqual(['archiveLag']);
  const [{ BucketEncryption }] = properties(made, 'AWS::S3::Bucket');
  expect(BucketEncryption.ServerSideEncryptionConfiguration[0].ServerSideEncryptionByDefault.SSEAlgorithm).toBe(
    'aws:kms',
  );
  const actions = actionsOf(made, 'OutboxArchiverRole');
  expect(actions).toContain('kms:GenerateDataKey');
  expect(actions.filter((action) => !/^(kms|logs):/.test(action))).toEqual([
    'dynamodb:BatchGetItem',
    'dynamodb:DescribeTable',
    'dynamodb:GetItem',
    'dynamodb:PutItem',
    'dynamodb:Query',
    'dynamodb:Scan',
    's3:PutObject',
  ]);
});

it('lets an operator add repairs to the archive, and only an eraser rewrite it or delete a payload', () => {
  const { stack, outbox, template } = build(() => ({ outbox: { archive: true, payloadBucket: true } }));
  outbox.grantOperate(newFunction(stack, 'Operator'));
  outbox.grantErase(newFunction(stack, 'Eraser'));
  const made = template();
  expect(writtenKeys(made, 'Operator')).toEqual(['/dt=*.repair.jsonl.gz']);
  expect(writtenKeys(made, 'Eraser')).toEqual(['/payloads/*', '/dt=*']);
  for (const action of ['s3:DeleteObject', 'dynamodb:ConditionCheckItem']) {
    expect(actionsOf(made, 'Operator')).not.toContain(action);
    expect(actionsOf(made, 'Eraser')).toContain(action);
  }
});

it('refuses a payload bucket that expires what the archive still refers to', () => {
  const expiring = (stack, id, days, prefix?) =>
    new Bucket(stack, id, { lifecycleRules: [{ expiration: Duration.days(days), prefix }] });
  const templateOf = (props) => build((stack) => ({ outbox: props(stack) })).template;
  expect(templateOf((stack) => ({ archive: true, payloadBucket: expiring(stack, 'P', 30) }))).toThrow(/lifecycle rule/);
  expect(templateOf((stack) => ({ archive: true, payloadBucket: expiring(stack, 'P', 30, 'logs/') }))).not.toThrow();
  const both = (stack) => ({ archive: expiring(stack, 'A', 30), payloadBucket: expiring(stack, 'P', 60) });
  expect(templateOf(both)).not.toThrow();
});
