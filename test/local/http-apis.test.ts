import * as cdk from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { addFunction, start } from './support.js';

const { aws_apigateway: rest, aws_apigatewayv2: http, aws_apigatewayv2_integrations: integrations } = cdk;
const ECHO = `if (event.body === 'throw') throw new Error('no');
  if (event.body === 'binary') return { statusCode: 200, body: 'aGk=', isBase64Encoded: true };
  const headers = { 'Access-Control-Allow-Origin': '*' };
  return event.body === 'bare' ? { ok: true } : { statusCode: 201, headers, body: JSON.stringify(event) }`;
const TIME = expect.stringMatching(/^\d\d\/[A-Z][a-z]{2}\/\d{4}(:\d\d){3} \+0000$/);
const post = (url, body, headers = {}) => fetch(url, { method: 'POST', body, headers });

test('an HTTP API picks the most specific route, in its payload format', async () => {
  const { aws } = await start((stack) => {
    const fn = addFunction(stack, 'Fn', ECHO);
    const to = (id, props = {}) => new integrations.HttpLambdaIntegration(id, fn, props);
    const api = new http.HttpApi(stack, 'Api', {
      corsPreflight: { allowOrigins: ['http://localhost:3000'], allowMethods: ['POST'] },
    });
    api.addRoutes({ path: '/orders/{rest+}', integration: to('Greedy') });
    api.addRoutes({ path: '/orders/{id}', integration: to('Any') });
    api.addRoutes({ path: '/orders/{id}', methods: ['POST'], integration: to('Post') });
    api.addRoutes({
      path: '/orders/new',
      integration: to('Old', { payloadFormatVersion: http.PayloadFormatVersion.VERSION_1_0 }),
    });
    api.addRoutes({ path: '/away', integration: new integrations.HttpUrlIntegration('Away', 'http://127.0.0.1:9') });
    new http.CfnRoute(stack, 'Theirs', { apiId: 'abc123', routeKey: 'GET /' });
    new http.HttpApi(stack, 'Second', { defaultIntegration: to('All') }).addStage('Beta', { stageName: 'beta' });
    new cdk.CfnOutput(stack, 'Url', { value: api.url });
  });
  const url = aws.outputs.S.Url;
  const get = async (path, base = url) => (await fetch(base + path)).json();
  expect(url).toBe(aws.resource('S/Api').url);
  expect(await (await post(`${url}orders/a%20b?x=1&x=2`, 'hi', { cookie: 'a=1; b=2' })).json()).toMatchObject({
    version: '2.0',
    routeKey: 'POST /orders/{id}',
    pathParameters: { id: 'a b' },
    queryStringParameters: { x: '1,2' },
    cookies: ['a=1', 'b=2'],
    headers: { 'x-forwarded-for': '127.0.0.1' },
    requestContext: { time: TIME, domainPrefix: expect.any(String) },
    body: 'hi',
  });
  expect((await get('orders/1')).routeKey).toBe('ANY /orders/{id}');
  expect((await get('orders/1/lines')).pathParameters).toEqual({ rest: '1/lines' });
  expect(await get('orders/new')).toMatchObject({ version: '1.0', httpMethod: 'GET', pathParameters: null });
  expect(await get('beta/x', aws.resource('S/Second').url)).toMatchObject({
    routeKey: '$default',
    requestContext: { stage: 'beta' },
  });
  expect(await (await post(`${url}orders/1`, 'bare')).json()).toEqual({ ok: true });
  expect((await post(`${url}orders/1`, 'throw')).status).toBe(500);
  expect(await get('none')).toEqual({ message: 'Not Found' });
  expect((await get('away')).message).toContain('only Lambda proxy integrations run');

  const preflight = async (origin) => {
    const { headers } = await fetch(`${url}orders/1`, {
      method: 'OPTIONS',
      headers: { origin, 'access-control-request-method': 'POST' },
    });
    return headers.get('access-control-allow-methods');
  };
  expect([await preflight('http://localhost:3000'), await preflight('http://localhost:3001')]).toEqual(['POST', null]);
  const { headers } = await post(`${url}orders/1`, '', { origin: 'http://localhost:3001' });
  expect(headers.get('access-control-allow-origin')).toBeNull();
  expect(aws.inert).toContainEqual(
    expect.objectContaining({ path: 'S/Theirs', reason: 'its API abc123 is outside the app' }),
  );
});

test('a REST API serves its stage in format 1.0, and needs a permission and a whole response', async () => {
  const { aws } = await start((stack) => {
    const api = new rest.RestApi(stack, 'Api', {
      binaryMediaTypes: ['image/*'],
      deployOptions: { variables: { tier: 'gold' } },
    });
    const order = api.root.addResource('orders').addResource('{id}');
    order.addMethod('POST', new rest.LambdaIntegration(addFunction(stack, 'Fn', ECHO)), {
      authorizationType: 'AWS_IAM',
    });
    order.addCorsPreflight({ allowOrigins: ['https://shop.example', 'http://localhost:3000'] });
    const closed = order.addMethod('PUT', new rest.LambdaIntegration(addFunction(stack, 'Closed')));
    for (const { node } of closed.node.children)
      if (node.id.startsWith('ApiPermission')) closed.node.tryRemoveChild(node.id);
    new cdk.CfnOutput(stack, 'Url', { value: api.url });
  });
  expect(aws.outputs.S.Url).toBe(aws.resource('S/Api').url);
  const url = `${aws.outputs.S.Url}orders/7`;
  expect(await (await post(`${url}?x=1&x=2`, 'hi', { 'X-Tenant': 't' })).json()).toMatchObject({
    resource: '/orders/{id}',
    path: '/orders/7',
    pathParameters: { id: '7' },
    headers: { 'X-Tenant': 't', 'X-Forwarded-For': '127.0.0.1' },
    queryStringParameters: { x: '2' },
    multiValueQueryStringParameters: { x: ['1', '2'] },
    stageVariables: { tier: 'gold' },
    requestContext: { stage: 'prod', path: '/prod/orders/7', requestTime: TIME },
    body: 'hi',
  });
  expect(await (await post(url, 'hi', { 'content-type': 'image/png' })).json()).toMatchObject({
    body: 'aGk=',
    isBase64Encoded: true,
  });
  const binary = async (accept) => (await post(url, 'binary', { accept })).text();
  expect([await binary('image/png'), await binary('text/html, image/png')]).toEqual(['hi', 'aGk=']);
  const allowed = async (origin) =>
    (await fetch(url, { method: 'OPTIONS', headers: { origin } })).headers.get('access-control-allow-origin');
  expect([await allowed('http://localhost:3000'), await allowed('http://localhost:300')]).toEqual([
    'http://localhost:3000',
    'https://shop.example',
  ]);
  const refusals = [
    await fetch(url),
    await post(url.replace('/prod', ''), ''),
    await post(url, 'bare'),
    await fetch(url, { method: 'PUT' }),
  ];
  expect(refusals.map(({ status }) => status)).toEqual([403, 403, 502, 500]);
  expect(aws.errors().map(({ text }) => text)).toEqual([
    expect.stringContaining('S/Fn must return a statusCode'),
    'S/Api has no permission to invoke S/Closed.',
  ]);
  expect(aws.inert).toMatchObject([
    { path: 'S/Api/Default/orders/{id}/POST', reason: expect.stringContaining('skipped') },
  ]);
});
