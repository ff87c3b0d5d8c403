// Times a user's test loop on the release in the folder that is given, and prints the seconds as JSON.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { buildSync } from 'esbuild';

const root = resolve(process.argv[2]);
const load = createRequire(join(root, 'package.json'));
const cdk = load('aws-cdk-lib');
const { Consumer, Inbox, Outbox } = load('dynamodb-outbox/cdk');
const MINUTE = 60_000;
const EVENTS = 2000;

const APP = `
  import { createConsumer, createOutbox, defineEvent, defineSubscription } from 'dynamodb-outbox';
  const schema = { '~standard': { version: 1, vendor: 'bench', validate: (value) => ({ value }) } };
  const Placed = defineEvent({ source: 'shop', type: 'placed', schemaVersion: 1, schema });
  export const subscription = defineSubscription({ name: 'sales', events: [Placed] });
  let outbox, consumer;
  export const produce = () =>
    (outbox ??= createOutbox()).commit({ events: Array.from({ length: 50 }, (_, n) => Placed.create({ n })) });
  export const consume = (...args) => (consumer ??= createConsumer(subscription, { placed() {} }))(...args);`;

function defineApp(folder) {
  const outfile = join(folder, 'code', 'index.js');
  buildSync({ stdin: { contents: APP, resolveDir: root }, bundle: true, platform: 'node', outfile });
  const app = new cdk.App({ outdir: join(folder, 'assembly') });
  const stack = new cdk.Stack(app, 'Shop');
  const lambda = (name) =>
    new cdk.aws_lambda.Function(stack, name, {
      code: cdk.aws_lambda.Code.fromAsset(join(folder, 'code')),
      handler: `index.${name}`,
      runtime: cdk.aws_lambda.Runtime.NODEJS_24_X,
      timeout: cdk.Duration.seconds(30),
    });
  const outbox = new Outbox(stack, 'Outbox');
  outbox.grantWrite(lambda('produce'));
  const { subscription } = load(outfile);
  const inbox = new Inbox(stack, 'Inbox');
  new Consumer(stack, 'Sales', { subscription, bus: outbox.bus, inbox, handler: lambda('consume') });
  return app;
}

/** Processor time counts every thread, and is little changed by whatever else the machine does. */
async function processorSeconds(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

function quickestStart(...args) {
  const once = () => {
    const start = performance.now();
    execFileSync(process.execPath, args);
    return performance.now() - start;
  };
  return Math.min(...Array.from({ length: 7 }, once)) / 1000;
}

process.env.CDK_VALIDATION = 'false';
const folder = mkdtempSync(join(tmpdir(), 'outbox-bench-'));
const aws = await load('dynamodb-outbox/testing').startLocal({ app: defineApp(folder) });
try {
  // Not counted: it starts each function.
  await aws.invoke('Shop/produce');
  await aws.advanceTime(MINUTE);
  const idleHour = await processorSeconds(() => aws.advanceTime(60 * MINUTE, { step: MINUTE }));
  const idleDays = await processorSeconds(() => aws.advanceTime(14 * 24 * 60 * MINUTE, { step: 60 * MINUTE }));
  const events = await processorSeconds(async () => {
    for (let sent = 0; sent < EVENTS; sent += 50) await aws.invoke('Shop/produce');
    await aws.settle();
  });
  if (aws.errors().length > 0) throw new Error(`A function failed: ${JSON.stringify(aws.errors()[0])}`);
  const help = quickestStart(join(root, 'dist/bin/outbox.js'), '--help');
  console.log(JSON.stringify({ idleHour, idleDays, events, help, emptyNode: quickestStart('-e', '0') }));
} finally {
  await aws.stop();
  rmSync(folder, { recursive: true, force: true });
}
