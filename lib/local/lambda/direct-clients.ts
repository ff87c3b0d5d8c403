import { subscribe } from 'node:diagnostics_channel';
import type { Json } from '../wire.js';
import { shortenPlainCalls } from './plain-calls.js';

/** A request that a function's thread hands to the gateway, with no socket between them. */
export interface DirectCall {
  readonly id: number;
  readonly service: string;
  readonly target: string;
  readonly body: string;
}

/** One without a status is a connection that was cut. */
export interface DirectAnswer {
  readonly id: number;
  readonly status?: number;
  readonly body?: string;
}

/** By the SDK's id. These put a whole request in one header and a JSON body. */
const SERVICES: Record<string, string> = { DynamoDB: 'dynamodb', SQS: 'sqs', EventBridge: 'events' };

/**
 * The steps of a client that only a network needs, and that take most of its time. The gateway checks no signature,
 * and these clients make one attempt.
 */
const NETWORK_STEPS = [
  'httpSigningMiddleware',
  'httpAuthSchemeMiddleware',
  'endpointV2Middleware',
  'queueUrlMiddleware',
  'retryMiddleware',
  'hostHeaderMiddleware',
  'contentLengthMiddleware',
  'getUserAgentMiddleware',
  'recursionDetectionMiddleware',
  'loggerMiddleware',
];

const networkError = (message: string, code: string): Error =>
  Object.assign(new Error(message), { name: 'TimeoutError', code });

/** The SDK copies its settings twice for each request. V8 does that seven times as fast once they are a prototype. */
function speedUpCopies(config: object): void {
  const heir = Object.create(config);
  for (let reads = 0; reads < 20; reads++) void heir.serviceId;
}

/**
 * Connects the package's own SDK clients in a function's thread straight to the gateway. A client that the function makes, or points elsewhere, goes over HTTP.
 */
export class DirectClients {
  readonly #pending = new Map<number, (answer: DirectAnswer) => void>();
  #calls: DirectCall[] = [];
  #nextId = 0;

  constructor(private readonly post: (message: { calls: DirectCall[] } | { abandoned: number }) => void) {
    const { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: key } = process.env;
    subscribe('dynamodb-outbox:client', ({ client, clientConfig = {}, timeoutMs }: Json) => {
      const { env } = process;
      const { serviceId = '' } = client.config;
      const service = SERVICES[serviceId];
      const redirected =
        Object.keys(clientConfig).length > 0 ||
        env[`AWS_ENDPOINT_URL_${serviceId.toUpperCase()}`] ||
        env.AWS_ENDPOINT_URL !== endpoint ||
        env.AWS_ACCESS_KEY_ID !== key;
      if (service && !redirected) this.#connect(client, service, new URL(endpoint as string), timeoutMs);
    });
  }

  receive(answers: DirectAnswer[]): void {
    for (const answer of answers) this.#pending.get(answer.id)?.(answer);
  }

  #connect({ config, middlewareStack }: Json, service: string, url: URL, timeoutMs: number): void {
    const endpoint = { protocol: url.protocol, hostname: url.hostname, port: Number(url.port), path: '/' };
    config.endpoint = async () => endpoint;
    config.requestHandler = { handle: (request: Json) => this.#send(service, request, timeoutMs) };
    speedUpCopies(config);
    if (service === 'dynamodb') shortenPlainCalls(middlewareStack, config.requestHandler.handle);
    // Some of the steps come with each command, so they can only be taken from the two stacks joined.
    const { concat } = middlewareStack;
    middlewareStack.concat = (commandStack: Json) => {
      const joined = concat(commandStack);
      for (const step of NETWORK_STEPS) joined.remove(step);
      try {
        joined.resolve(() => {}, {});
        return joined;
      } catch {
        // Another version of the SDK has a step that needs one of those.
        return concat(commandStack);
      }
    };
  }

  #send(service: string, { headers, body }: Json, timeoutMs: number): Promise<Json> {
    const id = this.#nextId++;
    const target = headers['x-amz-target'];
    const text = typeof body === 'string' ? body : new TextDecoder().decode(body);
    // What is sent in one turn travels in one message.
    if (this.#calls.push({ id, service, target, body: text }) === 1) {
      process.nextTick(() => this.post({ calls: this.#calls.splice(0) }));
    }
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.#pending.delete(id);
        this.post({ abandoned: id });
        reject(networkError(`The request had no answer in ${timeoutMs} ms.`, 'ETIMEDOUT'));
      }, timeoutMs);
      this.#pending.set(id, ({ status, body = '' }) => {
        clearTimeout(timer);
        this.#pending.delete(id);
        if (status) resolve({ response: { statusCode: status, headers: {}, body: Buffer.from(body) } });
        else reject(networkError('socket hang up', 'ECONNRESET'));
      });
    });
  }
}
