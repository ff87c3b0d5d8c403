import type { HttpRequest, HttpResponse } from './service.js';
import { isObject, type Json, ServiceError, tryParse } from './wire.js';

/** How one service's requests, answers and errors look over HTTP. */
export interface Protocol {
  decode(request: HttpRequest): { action: string; input: Json };
  encode(output: Json, action: string): HttpResponse;
  encodeError(error: ServiceError): HttpResponse;
}

const text = ({ body }: HttpRequest): string => Buffer.from(body.buffer, body.byteOffset, body.length).toString();

function jsonBody(request: HttpRequest): Json {
  const input = tryParse(text(request) || '{}');
  if (!isObject(input))
    throw new ServiceError('SerializationException', 'The body of the request is not a JSON object.');
  return input;
}

export function jsonResponse(status: number, body: Json, headers: Record<string, string> = {}): HttpResponse {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(body) };
}

function xml(value: Json): string {
  if (Array.isArray(value)) return value.map((member) => xml({ member })).join('');
  if (!isObject(value)) return String(value).replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return members.map(([name, member]) => `<${name}>${xml(member)}</${name}>`).join('');
}

function xmlResponse(status: number, body: Json): HttpResponse {
  return { status, headers: { 'content-type': 'text/xml' }, body: xml(body) };
}

function awsJson(version: string): Protocol {
  const headers = { 'content-type': `application/x-amz-json-${version}` };
  return {
    decode: (request) => ({ action: request.headers['x-amz-target']?.split('.')[1] ?? '', input: jsonBody(request) }),
    encode: (output) => jsonResponse(200, output, headers),
    encodeError: ({ name, message, status, fields }) =>
      jsonResponse(status, { __type: name, message, ...fields }, headers),
  };
}

const LAMBDA_ROUTES: [route: RegExp, action: string][] = [
  [/^POST functions\/(?<FunctionName>[^/]+)\/invocations$/, 'Invoke'],
  [/^GET functions\/(?<FunctionName>[^/]+)\/configuration$/, 'GetFunctionConfiguration'],
  [/^GET event-source-mappings\/?$/, 'ListEventSourceMappings'],
  [/^GET event-source-mappings\/(?<UUID>[^/]+)$/, 'GetEventSourceMapping'],
  [/^PUT event-source-mappings\/(?<UUID>[^/]+)$/, 'UpdateEventSourceMapping'],
];

const lambda: Protocol = {
  decode(request) {
    const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
    const line = `${request.method} ${decodeURIComponent(pathname).replace(/^\/[^/]*\//, '')}`;
    const [route, action = line] = LAMBDA_ROUTES.find(([candidate]) => candidate.test(line)) ?? [];
    const { 'x-amz-invocation-type': InvocationType, 'x-amzn-trace-id': TraceHeader } = request.headers;
    const body = action === 'Invoke' ? { InvocationType, TraceHeader, Payload: text(request) } : jsonBody(request);
    return { action, input: { ...Object.fromEntries(searchParams), ...route?.exec(line)?.groups, ...body } };
  },
  encode(output, action) {
    if (action !== 'Invoke') return jsonResponse(200, output);
    const headers = output.FunctionError && { 'x-amz-function-error': output.FunctionError };
    return {
      status: output.StatusCode,
      headers: { 'x-amz-executed-version': output.ExecutedVersion ?? '$LATEST', ...headers },
      body: output.Payload ?? '',
    };
  },
  encodeError: ({ name, message, status }) => jsonResponse(status, { message }, { 'x-amzn-errortype': name }),
};

/** The query protocol writes a list as `member.1`, and a map as `entry.1.Name` with `entry.1.Value`. */
function collections(value: Json): Json {
  if (!isObject(value)) return value;
  if (value.member) return Object.values(value.member).map(collections);
  const members = value.entry
    ? Object.values<Json>(value.entry).map(({ Name, Value }) => [Name, Value])
    : Object.entries(value);
  return Object.fromEntries(members.map(([name, member]) => [name, collections(member)]));
}

const query: Protocol = {
  decode(request) {
    const root = Object.create(null);
    for (const [name, value] of new URLSearchParams(text(request))) {
      const steps = name.split('.');
      let parent = root;
      for (const step of steps.slice(0, -1)) parent = parent[step] ??= Object.create(null);
      parent[steps.at(-1) as string] = value;
    }
    const { Action = '', Version: _version, ...input } = collections(root);
    return { action: Action, input };
  },
  encode: (output, action) => xmlResponse(200, { [`${action}Response`]: { [`${action}Result`]: output } }),
  encodeError: ({ name, message, status }) =>
    xmlResponse(status, { ErrorResponse: { Error: { Type: 'Sender', Code: name, Message: message } } }),
};

/** By method, target and subresource. fauxqs would take a request for any other subresource as one for the object. */
const S3_ACTIONS: Record<string, string> = {
  'GET service': 'ListBuckets',
  'PUT bucket': 'CreateBucket',
  'HEAD bucket': 'HeadBucket',
  'DELETE bucket': 'DeleteBucket',
  'GET bucket': 'ListObjects',
  'GET bucket list-type': 'ListObjectsV2',
  'POST bucket delete': 'DeleteObjects',
  'GET object': 'GetObject',
  'HEAD object': 'HeadObject',
  'PUT object': 'PutObject',
  'PUT object copy': 'CopyObject',
  'DELETE object': 'DeleteObject',
  'POST object uploads': 'CreateMultipartUpload',
  'PUT object uploadId': 'UploadPart',
  'POST object uploadId': 'CompleteMultipartUpload',
  'DELETE object uploadId': 'AbortMultipartUpload',
};
const S3_PARAMETER =
  /^(x-|response-|(prefix|delimiter|marker|max-keys|start-after|continuation-token|encoding-type|fetch-owner|partNumber)$)/i;

const s3: Protocol = {
  decode({ method, url, headers }) {
    const [, bucket, key, query] = /^\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(url) ?? [];
    const source = headers['x-amz-copy-source'];
    const subresources = [...new URLSearchParams(query).keys()].filter((name) => !S3_PARAMETER.test(name));
    const target = key ? 'object' : bucket ? 'bucket' : 'service';
    const line = [method, target, ...subresources, ...(source ? ['copy'] : [])].join(' ');
    const input = {
      ...(bucket && { Bucket: bucket }),
      ...(key && { Key: decodeURIComponent(key) }),
      ...(source && { CopySource: decodeURIComponent(source).replace(/^\//, '') }),
    };
    return { action: S3_ACTIONS[line] ?? line, input };
  },
  encode: (response) => response,
  encodeError: ({ name, message, status }) => xmlResponse(status, { Error: { Code: name, Message: message } }),
};

export const PROTOCOLS: Record<string, Protocol> = {
  dynamodb: awsJson('1.0'),
  sqs: awsJson('1.0'),
  events: awsJson('1.1'),
  lambda,
  cloudformation: query,
  sns: query,
  ssm: awsJson('1.1'),
  secretsmanager: awsJson('1.1'),
  s3,
};

/** The protocol in which a client of some other service is most likely to understand a refusal. */
export function guessProtocol({ headers }: HttpRequest): Protocol {
  return headers['content-type']?.includes('form-urlencoded') ? query : lambda;
}
