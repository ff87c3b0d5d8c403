import {
  aws_cloudwatch as cloudwatch,
  Duration,
  aws_lambda as lambda,
  aws_lambda_event_sources as sources,
  aws_sqs as sqs,
} from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { addFunction, MINUTE, start } from './support.js';

const period = Duration.minutes(1);
const states = (aws) => Object.fromEntries(aws.alarms().map(({ path, state }) => [path.slice('S/'.length), state]));
const EMIT = `console.log(JSON.stringify({ service: 'shop', kind: 'a', Depth: event.depth, _aws: { Timestamp: Date.now(),
  CloudWatchMetrics: [{ Namespace: 'App', Dimensions: [['service', 'kind']], Metrics: [{ Name: 'Depth', Unit: 'Count' }] }] } }))`;
const depth = (props = {}) =>
  new cloudwatch.Metric({
    namespace: 'App',
    metricName: 'Depth',
    dimensionsMap: { service: 'shop', kind: 'a' },
    period,
    ...props,
  });

test('embedded metrics become datapoints, unless the line breaks the format', async () => {
  const { aws } = await start((stack) => addFunction(stack, 'Fn', EMIT));
  for (const value of [[1, 2], Array(101).fill(1), 'text']) await aws.invoke('S/Fn', { depth: value });
  expect(aws.metrics({ namespace: 'App', dimensions: { kind: 'a' } })).toMatchObject([
    { name: 'Depth', value: 1, unit: 'Count', dimensions: { service: 'shop', kind: 'a' } },
    { value: 2 },
  ]);
  expect(aws.metrics({ namespace: 'App', dimensions: { kind: 'b' } })).toEqual([]);
});

test('alarms follow their statistic, periods, dimensions and treatment of missing data', async () => {
  const { aws } = await start((stack) => {
    addFunction(stack, 'Fn', EMIT);
    const add = (id, metric, props = {}) =>
      metric.createAlarm(stack, id, { threshold: 5, evaluationPeriods: 1, ...props });
    add('Average', depth());
    add('Percentile', depth({ statistic: 'p99', label: 'in the Metrics form' }));
    add('TwoOfThree', depth({ statistic: 'Maximum' }), {
      evaluationPeriods: 3,
      datapointsToAlarm: 2,
      treatMissingData: 'notBreaching',
    });
    add('Sticky', depth({ statistic: 'Sum' }), { treatMissingData: 'ignore' });
    add('FewerDimensions', depth({ dimensionsMap: { service: 'shop' } }));
  });
  const [OK, ALARM, NONE] = ['OK', 'ALARM', 'INSUFFICIENT_DATA'];
  await aws.invoke('S/Fn', { depth: [1, 8] });
  expect(states(aws)).toEqual({ Average: OK, Percentile: ALARM, TwoOfThree: OK, Sticky: ALARM, FewerDimensions: NONE });
  await aws.advanceTime(2 * MINUTE);
  await aws.invoke('S/Fn', { depth: 5 });
  expect(states(aws)).toMatchObject({ Average: ALARM, TwoOfThree: ALARM });
  await aws.advanceTime(10 * MINUTE);
  expect(states(aws)).toMatchObject({ Average: NONE, TwoOfThree: OK, Sticky: ALARM });
});

test("a stopped mapping sets off the alarms on its silence and on its queue's depth and age", async () => {
  const { aws, send } = await start((stack) => {
    const queue = new sqs.Queue(stack, 'Queue');
    const source = new sources.SqsEventSource(queue, { metricsConfig: { metrics: [lambda.MetricType.EVENT_COUNT] } });
    addFunction(stack, 'Fn').addEventSource(source);
    addFunction(stack, 'Unmetered').addEventSource(new sources.SqsEventSource(new sqs.Queue(stack, 'Other')));
    const dimensionsMap = { EventSourceMappingUUID: source.eventSourceMappingId };
    new cloudwatch.Metric({
      namespace: 'AWS/Lambda',
      metricName: 'PolledEventCount',
      dimensionsMap,
      period,
    }).createAlarm(stack, 'Silent', {
      threshold: 0,
      comparisonOperator: cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
      evaluationPeriods: 10,
      treatMissingData: cloudwatch.TreatMissingData.BREACHING,
    });
    queue
      .metricApproximateNumberOfMessagesVisible({ period })
      .createAlarm(stack, 'Depth', { threshold: 1, evaluationPeriods: 15 });
    queue.metricApproximateAgeOfOldestMessage().createAlarm(stack, 'Age', { threshold: 900, evaluationPeriods: 1 });
  });
  await send('S/Queue', 'a');
  await aws.advanceTime(20 * MINUTE, { step: MINUTE });
  expect(states(aws)).toEqual({ Silent: 'OK', Depth: 'OK', Age: 'OK' });
  expect(
    new Set(aws.metrics({ name: 'PolledEventCount' }).map(({ dimensions }) => dimensions.EventSourceMappingUUID)).size,
  ).toBe(1);
  aws.faults.stopMapping('S/Fn');
  await send('S/Queue', 'b');
  await aws.advanceTime(20 * MINUTE, { step: MINUTE });
  expect(states(aws)).toEqual({ Silent: 'ALARM', Depth: 'ALARM', Age: 'ALARM' });
});

test('an alarm on metric math is inert', async () => {
  const { aws } = await start((stack) => {
    const math = new cloudwatch.MathExpression({ expression: 'a * 2', usingMetrics: { a: depth() }, period });
    math.createAlarm(stack, 'Math', { threshold: 1, evaluationPeriods: 1 });
  });
  expect([aws.alarms(), aws.inert]).toMatchObject([[], [{ path: 'S/Math', reason: 'metric math is not supported' }]]);
});
