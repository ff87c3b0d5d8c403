import { Duration, aws_lambda as lambda, aws_lambda_event_sources as sources, aws_sqs as sqs } from 'aws-cdk-lib';
import { expect, test, vi } from 'vitest';
import { addFunction, HOUR, rejection, start } from './support.js';

test('a function gets its environment, its context and the shifted clock, and stays warm', async () => {
  const body = `globalThis.runs = (globalThis.runs ?? 0) + 1;
    return { runs, cwd: process.cwd(), env: process.env, context, left: context.getRemainingTimeInMillis(), times: [Date.now(), +new Date()] }`;
  const { aws } = await start((stack) =>
    addFunction(stack, 'Fn', body, { environment: { COLOR: 'red' }, timeout: Duration.seconds(20) }),
  );
  const first = await aws.invoke('S/Fn');
  await aws.advanceTime(HOUR);
  const before = aws.now();
  const { runs, cwd, env, context, left, times } = await aws.invoke('S/Fn');
  expect([runs, cwd]).toEqual([2, env.LAMBDA_TASK_ROOT]);
  expect(env).toMatchObject({
    COLOR: 'red',
    AWS_ENDPOINT_URL: aws.clientConfig.endpoint,
    _X_AMZN_TRACE_ID: expect.stringMatching(/^Root=1-/),
  });
  expect(env.VITEST).toBeUndefined();
  expect(context.invokedFunctionArn).toBe(aws.resource('S/Fn').arn);
  expect(context.awsRequestId).not.toBe(first.context.awsRequestId);
  expect(left > 15_000 && left <= 20_000).toBe(true);
  expect(before).toBeGreaterThan(Date.now() + HOUR - 60_000);
  expect(times.filter((time) => time >= before && time <= aws.now())).toHaveLength(2);
});

test.each([
  ['TypeError', "throw new TypeError('bad')"],
  ['Sandbox.Timedout', 'while (true);'],
  ['Runtime.ExitError', 'process.exit(3)'],
  ['Function.ResponseSizeTooLarge', "return 'x'.repeat(6.1 * 1024 * 1024)"],
  ['Runtime.UncaughtException', "await new Promise(() => setImmediate(() => { throw new Error('late'); }))"],
])('%s fails one invocation and not the next', async (name, body) => {
  const { aws } = await start((stack) =>
    addFunction(stack, 'Fn', `if (event.fail) { ${body} } return 'fine'`, { timeout: Duration.seconds(1) }),
  );
  expect(await rejection(aws.invoke('S/Fn', { fail: true }))).toMatchObject({
    name,
    message: expect.stringContaining('S/Fn failed'),
  });
  expect(await aws.invoke('S/Fn')).toBe('fine');
  expect(aws.logs('S/Fn')[0]).toBe('event {"fail":true}');
  expect(aws.metrics({ name: 'Errors' }).map(({ value }) => value)).toEqual([1, 0]);
});

test('an error after the handler has returned is reported', async () => {
  const body = "setImmediate(() => Promise.reject(new Error('not awaited')))";
  const { aws } = await start((stack) => addFunction(stack, 'Fn', body));
  await aws.invoke('S/Fn');
  await vi.waitFor(
    () => expect(aws.errors()).toMatchObject([{ text: expect.stringContaining('not awaited') }]),
    10_000,
  );
});

test('code loads as it would on Lambda', async () => {
  const callback = lambda.Code.fromInline("exports.handler = (event, context, done) => { done(null, 'called') }");
  const { aws } = await start((stack) => {
    addFunction(stack, 'Unbundled', "require('zod')");
    addFunction(stack, 'Misnamed', '', { handler: 'index.other' });
    addFunction(stack, 'Callback24', '', { code: callback });
    addFunction(stack, 'Callback22', '', { code: callback, runtime: lambda.Runtime.NODEJS_22_X });
  });
  await expect(aws.invoke('S/Unbundled')).rejects.toThrow("Cannot find module 'zod'");
  expect((await rejection(aws.invoke('S/Misnamed'))).name).toBe('Runtime.HandlerNotFound');
  expect((await rejection(aws.invoke('S/Callback24'))).name).toBe('Runtime.CallbackHandlerDeprecated');
  expect(await aws.invoke('S/Callback22')).toBe('called');
});

test('reserved concurrency limits the instances', async () => {
  const body = "return require('node:worker_threads').threadId";
  const { aws } = await start((stack) => addFunction(stack, 'Fn', body, { reservedConcurrentExecutions: 2 }));
  const threads = await Promise.all(Array.from({ length: 10 }, () => aws.invoke('S/Fn')));
  expect(new Set(threads).size).toBe(2);
});

test('an alias runs its version, under its own ARN, for its own mappings', async () => {
  const { aws, functions, send } = await start((stack) => {
    const body = 'console.log(context.invokedFunctionArn); return context.functionVersion';
    const version = addFunction(stack, 'Fn', body).currentVersion;
    const alias = new lambda.Alias(stack, 'Live', { aliasName: 'live', version });
    alias.addEventSource(new sources.SqsEventSource(new sqs.Queue(stack, 'Queue')));
  });
  const { name: FunctionName, arn } = aws.resource('S/Fn');
  await send('S/Queue', 'hello');
  await aws.settle();
  expect(aws.logs('S/Fn').at(-1)).toBe(`${arn}:live`);
  expect([await aws.invoke('S/Live'), await aws.invoke('S/Fn')]).toEqual(['1', '$LATEST']);
  expect((await functions.invoke({ FunctionName, Qualifier: 'live' })).ExecutedVersion).toBe('1');
  expect((await rejection(functions.invoke({ FunctionName, Qualifier: 'x' }))).name).toBe('ResourceNotFoundException');
  expect((await functions.listEventSourceMappings({})).EventSourceMappings).toMatchObject([
    { FunctionArn: `${arn}:live` },
  ]);
  expect(aws.faults.stopMapping('S/Fn').hits).toBe(1);
});

test('output is captured by line and function', async () => {
  const lines = [];
  const body = "process.stdout.write('a'); process.stdout.write('b\\n'); console.error('c'); process.stdout.write('d')";
  const { aws } = await start((stack) => ['One', 'Two'].map((id) => addFunction(stack, id, body)), {
    onLog: ({ path, stream, line }) => lines.push(`${path} ${stream} ${line}`),
  });
  await aws.invoke('S/One');
  expect(lines).toEqual(['S/One stdout event {}', 'S/One stdout ab', 'S/One stderr c', 'S/One stdout d']);
  expect([aws.logs().length, aws.logs('S/Two')]).toEqual([4, []]);
});

test("an invocation through the Lambda API keeps its caller's trace", async () => {
  const body = "console.log('trace ' + process.env._X_AMZN_TRACE_ID)";
  const { aws, functions } = await start((stack) => addFunction(stack, 'Fn', body));
  const addTrace = (next) => (args) => {
    args.request.headers['x-amzn-trace-id'] = `Root=${args.input.InvocationType}`;
    return next(args);
  };
  functions.middlewareStack.add(addTrace, { step: 'build' });
  for (const InvocationType of ['RequestResponse', 'Event']) {
    await functions.invoke({ FunctionName: aws.resource('S/Fn').name, InvocationType });
  }
  await aws.settle();
  const traces = aws.logs('S/Fn').filter((line) => line.startsWith('trace '));
  expect(traces).toEqual(['trace Root=RequestResponse', 'trace Root=Event']);
});

test('the Lambda API invokes and describes a function', async () => {
  const { aws, functions, seen } = await start((stack) =>
    addFunction(stack, 'Fn', "if (event.n > 1) throw new Error('big'); return event"),
  );
  const { name, arn } = aws.resource('S/Fn');
  expect((await functions.invoke({ FunctionName: arn, Payload: '{"n":1}' })).Payload.transformToString()).toBe(
    '{"n":1}',
  );
  expect((await functions.invoke({ FunctionName: name, Payload: '{"n":2}' })).FunctionError).toBe('Unhandled');
  expect((await functions.invoke({ FunctionName: name, InvocationType: 'Event' })).StatusCode).toBe(202);
  await aws.settle();
  expect(seen('S/Fn')).toHaveLength(3);
  expect(await functions.getFunctionConfiguration({ FunctionName: name })).toMatchObject({
    Timeout: 30,
    FunctionArn: arn,
  });
  expect((await rejection(functions.invoke({ FunctionName: 'none' }))).name).toBe('ResourceNotFoundException');
});

test('a function URL speaks payload format 2.0, and under AWS_IAM wants a signed request', async () => {
  const body = `if (event.rawPath === '/fail') throw new Error('no');
    return event.body ? { statusCode: 201, headers: { Location: '/1' }, body: event.body } : { plain: true }`;
  const { aws, seen } = await start((stack) => addFunction(stack, 'Fn', body).addFunctionUrl());
  const { url } = aws.resource('S/Fn');
  const headers = {
    authorization:
      'AWS4-HMAC-SHA256 Credential=local/20260101/us-east-1/lambda/aws4_request, SignedHeaders=host, Signature=0',
    'content-type': 'application/json',
  };
  expect((await fetch(url)).status).toBe(403);
  const created = await fetch(new URL('/orders?a=1&a=2', url), { method: 'POST', headers, body: '"€"' });
  expect([created.status, created.headers.get('location'), await created.json()]).toEqual([201, '/1', '€']);
  expect(seen('S/Fn')).toMatchObject([
    {
      version: '2.0',
      rawPath: '/orders',
      queryStringParameters: { a: '1,2' },
      requestContext: { http: { method: 'POST' } },
    },
  ]);
  expect(await (await fetch(url, { headers })).json()).toEqual({ plain: true });
  expect((await fetch(`${url}fail`, { headers })).status).toBe(502);
});
