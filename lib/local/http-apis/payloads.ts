import { randomUUID } from 'node:crypto';
import type { Context, HttpRequest, HttpResponse } from '../service.js';
import { isObject, type Json, tryParse } from '../wire.js';

const JSON_TYPE = { 'content-type': 'application/json' };

type Place = Pick<Context, 'account' | 'clock'>;

/** A request, and what the router made of it. */
export interface Routed {
  readonly request: HttpRequest;
  readonly apiId: string;
  readonly stage: string;
  readonly stageVariables?: Record<string, string>;
  readonly routeKey: string;
  /** The route's template, such as `/orders/{id}`. */
  readonly resourcePath: string;
  /** The path as format 1.0 gives it. */
  readonly path: string;
  readonly pathParameters?: Record<string, string>;
  readonly authorizer?: Json;
  isText(contentType: string): boolean;
}

export const looksLikeText = (contentType: string): boolean => /^text\/|json|xml|javascript/.test(contentType);

/** Such as `12/Mar/2026:19:03:58 +0000`. */
function logTime(now: number): string {
  const [, day, month, year, time] = new Date(now).toUTCString().split(' ');
  return `${day}/${month}/${year}:${time} +0000`;
}

function common(routed: Routed, { account, clock }: Place) {
  const { request, apiId, stage, isText } = routed;
  const url = new URL(`http://${request.headers.host}${request.url}`);
  const names = [...new Set(url.searchParams.keys())];
  const isBase64Encoded = request.body.length > 0 && !isText(request.headers['content-type'] ?? '');
  return {
    url,
    query: (pick: (values: string[]) => Json): Json =>
      names.length > 0
        ? Object.fromEntries(names.map((name) => [name, pick(url.searchParams.getAll(name))]))
        : undefined,
    body: request.body.length > 0 ? Buffer.from(request.body).toString(isBase64Encoded ? 'base64' : 'utf8') : undefined,
    isBase64Encoded,
    context: {
      accountId: account,
      apiId,
      stage,
      domainName: url.host,
      domainPrefix: apiId,
      requestId: randomUUID(),
      authorizer: routed.authorizer,
    },
    client: { sourceIp: '127.0.0.1', userAgent: request.headers['user-agent'] ?? '' },
    forwarded: Object.entries({
      'X-Forwarded-For': '127.0.0.1',
      'X-Forwarded-Port': url.port,
      'X-Forwarded-Proto': 'http',
    }).filter(([name]) => !request.headers[name.toLowerCase()]),
    now: clock.now(),
  };
}

/** The request in payload format 2.0. */
export function eventV2(routed: Routed, shared: Place): Json {
  const { request, routeKey, pathParameters, stageVariables } = routed;
  const { url, query, body, isBase64Encoded, context, client, forwarded, now } = common(routed, shared);
  const { cookie, ...headers } = request.headers;
  const http = { method: request.method, path: url.pathname, protocol: 'HTTP/1.1', ...client };
  return {
    version: '2.0',
    routeKey,
    rawPath: url.pathname,
    rawQueryString: url.search.slice(1),
    cookies: cookie?.split(/; */),
    headers: { ...headers, ...Object.fromEntries(forwarded.map(([name, value]) => [name.toLowerCase(), value])) },
    queryStringParameters: query((values) => values.join(',')),
    requestContext: { ...context, http, routeKey, time: logTime(now), timeEpoch: now },
    pathParameters,
    stageVariables,
    body,
    isBase64Encoded,
  };
}

/** The request in payload format 1.0, which has null for what is absent, and headers as the client spelt them. */
export function eventV1(routed: Routed, shared: Place): Json {
  const { request, resourcePath, path, pathParameters = null, stageVariables = null } = routed;
  const { url, query, body = null, isBase64Encoded, context, client, forwarded, now } = common(routed, shared);
  const { method: httpMethod, rawHeaders = [] } = request;
  const headers = new Map(forwarded.map(([name, value]) => [name, [value]]));
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const [name, value] = rawHeaders.slice(index, index + 2) as [string, string];
    headers.set(name, [...(headers.get(name) ?? []), value]);
  }
  return {
    resource: resourcePath,
    path,
    httpMethod,
    headers: Object.fromEntries([...headers].map(([name, values]) => [name, values.at(-1)])),
    multiValueHeaders: Object.fromEntries(headers),
    queryStringParameters: query((values) => values.at(-1)) ?? null,
    multiValueQueryStringParameters: query((values) => values) ?? null,
    pathParameters,
    stageVariables,
    requestContext: {
      ...context,
      resourcePath,
      httpMethod,
      path: url.pathname,
      protocol: 'HTTP/1.1',
      identity: client,
      requestTime: logTime(now),
      requestTimeEpoch: now,
    },
    body,
    isBase64Encoded,
  };
}

function toResponse({ statusCode, headers, multiValueHeaders, cookies, body, isBase64Encoded }: Json): HttpResponse {
  const named = Object.entries<Json>({ ...headers, ...multiValueHeaders, ...(cookies && { 'set-cookie': cookies }) });
  const all = named.map(([name, value]) => [
    name.toLowerCase(),
    Array.isArray(value) ? value.map(String) : String(value),
  ]);
  const text = body ?? '';
  return {
    status: Number(statusCode),
    headers: { ...JSON_TYPE, ...Object.fromEntries(all) },
    body: typeof text === 'string' ? Buffer.from(text, isBase64Encoded ? 'base64' : 'utf8') : JSON.stringify(text),
  };
}

/** In format 2.0, a result with no status code is the body. */
export function responseV2(payload: string): HttpResponse {
  const result = tryParse(payload);
  if (isObject(result) && result.statusCode !== undefined) return toResponse(result);
  return { status: 200, headers: JSON_TYPE, body: typeof result === 'string' ? result : payload };
}

/** Gives nothing for a result that format 1.0 refuses. */
export function responseV1(payload: string, mayBeBinary: boolean): HttpResponse | undefined {
  const result = tryParse(payload);
  if (!(Number(result?.statusCode) >= 100) || typeof (result.body ?? '') !== 'string') return undefined;
  return toResponse({ ...result, isBase64Encoded: mayBeBinary && result.isBase64Encoded });
}
