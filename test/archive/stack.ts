import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { paginateListObjectsV2, S3 } from '@aws-sdk/client-s3';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { onTestFinished } from 'vitest';
import { once } from '../../lib/base/once.js';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { cliOf } from '../cli/support.js';
import { bundleInto } from '../support/bundles.js';
import { Changed } from '../support/contracts.js';
import { MINUTE, scratchFolder, startFixture } from '../support/fixture.js';
import { subscriptions } from './contracts.js';

export const ARCHIVER = 'Test/Outbox/Archiver';

const code = once(() => bundleInto(scratchFolder(), { index: join(__dirname, 'handlers.ts') }));

function synth({ consumers = [], archive = true, moved = false }) {
  const app = new App({ outdir: scratchFolder() });
  const stack = new Stack(app, 'Test');
  const outbox = new Outbox(stack, 'Outbox', { archive, payloadBucket: true, dashboard: false });
  const inbox = new Inbox(stack, 'Inbox');
  const domain = new Table(stack, 'Domain', { partitionKey: { name: 'pk', type: AttributeType.STRING } });
  const newFunction = (id, handler, environment = {}) =>
    new LambdaFunction(stack, id, {
      code: Code.fromAsset(code()),
      handler,
      runtime: Runtime.NODEJS_24_X,
      timeout: Duration.seconds(20),
      environment: { ...environment, TABLE_NAME: domain.tableName },
    });
  for (const name of consumers) {
    const handler = newFunction(`${name}Handler`, 'index.handler', { SUBSCRIPTION: name });
    domain.grantReadWriteData(handler);
    const props = {
      subscription: subscriptions[name],
      bus: outbox.bus,
      inbox,
      handler,
      maxReceiveCount: 5,
      ...(name === 'visit' && { outbox }),
    };
    new Consumer(stack, moved ? `${name}Moved` : name, props);
  }
  outbox.grantOperate(newFunction('Operator', 'index.admin'));
  const eraser = newFunction('Eraser', 'index.admin');
  outbox.grantErase(eraser);
  inbox.grantErase(eraser);
  return app.synth().directory;
}

const assemblies = new Map();
function assemblyOf(shape) {
  const key = JSON.stringify(shape);
  if (!assemblies.has(key)) assemblies.set(key, synth(shape));
  return assemblies.get(key);
}

export const thing = (id, version, data = {}) =>
  Changed.create({ id, ...data }, { aggregate: { type: 'thing', id, version } });

/** A fresh runtime of the stack `Test`, whose outbox has an archive unless `shape` says otherwise. */
export async function startStack(shape = {}) {
  const fixture = await startFixture(assemblyOf(shape));
  const { aws } = fixture;
  onTestFinished(() => aws.stop());
  const clock = { now: aws.now, sleep: () => aws.settle() };
  const s3 = new S3({ ...aws.clientConfig, forcePathStyle: true });
  const bucket = (id = 'Archive') => aws.resource(`Test/Outbox/${id}`).name;

  /** Every object of a bucket as text, by key. */
  async function objects(id = 'Archive') {
    const found = {};
    for await (const page of paginateListObjectsV2({ client: s3 }, { Bucket: bucket(id) })) {
      for (const { Key } of page.Contents ?? []) {
        const body = Buffer.from(await (await s3.getObject({ Bucket: bucket(id), Key })).Body.transformToByteArray());
        found[Key] = (body[0] === 0x1f ? gunzipSync(body) : body).toString();
      }
    }
    return found;
  }

  return {
    ...fixture,
    s3,
    bucket,
    objects,
    outbox: cliOf({ aws, clock }),
    /** Reads the stack's outputs as they are now. */
    operator: (options = {}) => createOperator({ stacks: ['Test'], clientConfig: aws.clientConfig, clock, ...options }),
    /** An erasure whose waits let the whole stack run. `meanwhile` is called at the start of each. */
    erase(options, meanwhile = () => {}) {
      let left = 0;
      async function sleep() {
        const seconds = left;
        left = 0;
        if (seconds === 0) return;
        await meanwhile(seconds);
        await aws.advanceTime(seconds * 1000);
      }
      const onWait = (seconds) => {
        left = seconds;
      };
      const operator = createOperator({
        stacks: ['Test'],
        clientConfig: aws.clientConfig,
        clock: { now: aws.now, sleep },
      });
      return operator.erase({ ...options, onWait });
    },
    deploy: (next) => aws.update(assemblyOf(next)),
    putObject: (Key, Body) => s3.putObject({ Bucket: bucket(), Key, Body }),
    archived: async () =>
      Object.values(await objects()).flatMap((text) =>
        text
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line)),
      ),
    /** Commits the events, and lets the archiver reach them. */
    async emit(...events) {
      const ids = [];
      for (let at = 0; at < events.length; at += 25) {
        const writer = fixture.writer({ payloadBucket: bucket('Payloads') });
        ids.push(...(await writer.commit({ events: events.slice(at, at + 25) })).eventIds);
      }
      await aws.advanceTime(6 * MINUTE);
      return ids;
    },
    /** All that the package's own tables and buckets hold, as one text. */
    everything: async () =>
      JSON.stringify([
        await fixture.items('outbox'),
        await fixture.items('inbox'),
        shape.archive !== false && (await objects()),
        await objects('Payloads'),
      ]),
  };
}
