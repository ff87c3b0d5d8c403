import { App, Duration, Stack } from 'aws-cdk-lib';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { subscriptions } from '../support/contracts.js';

/** A stack in which every setting is present, and none has its default. */
export function sampleApp({ Consumer, Inbox, Outbox }, outdir, code = Code.fromInline('//')) {
  const app = new App({ outdir });
  const stack = new Stack(app, 'Pinned');
  const outbox = new Outbox(stack, 'Outbox', {
    payloadBucket: true,
    payloadThresholdBytes: 1000,
    lease: Duration.seconds(70),
    eventRetention: Duration.days(10),
    receiptRetention: Duration.days(2),
    maxPublishAttempts: 4,
    maxPublishTime: Duration.hours(5),
    maxPublishesPerSweep: 600,
  });
  const inbox = new Inbox(stack, 'Inbox', { markerRetention: Duration.days(50) });
  const handler = new LambdaFunction(stack, 'Handler', {
    code,
    handler: 'index.handler',
    runtime: Runtime.NODEJS_24_X,
  });
  new Consumer(stack, 'Consumer', { subscription: subscriptions.first, bus: outbox.bus, inbox, outbox, handler });
  return app;
}

/** The sample's settings and outputs as text, with each reference to a resource replaced by its logical id. */
export function writtenBy(constructs, outdir) {
  const { Resources, Outputs } = sampleApp(constructs, outdir).synth().stacks[0].template;
  const text = (value) =>
    typeof value === 'string'
      ? value
      : (value['Fn::Join']?.[1].map(text).join('') ?? value.Ref ?? value['Fn::GetAtt'].join('.'));
  const properties = Object.values(Resources).map((resource) => resource.Properties);
  const variables = properties.flatMap((each) => Object.entries(each?.Environment?.Variables ?? {}));
  const texts = (entries) => Object.fromEntries(entries.map(([name, value]) => [name, text(value)]));
  return {
    environment: texts(variables),
    monitorInput: text(properties.find((each) => each?.Targets?.[0].Input).Targets[0].Input),
    outputs: texts(Object.entries(Outputs).map(([name, { Value }]) => [name, Value])),
  };
}
