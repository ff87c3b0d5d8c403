import { channel } from 'node:diagnostics_channel';
import { againOrThrow, type RetryBudget, retry } from './retry.js';
import { type Deadline, isPast, type System, timedOut, within } from './time.js';

/** Any AWS SDK v3 client, of whichever SDK version the caller has. */
export interface AwsClient {
  send(command: never, options?: never): Promise<unknown>;
}

/** Where and as whom this package's own clients connect. By default they follow the environment. */
export interface ClientConfig {
  /** By default, the service's own in the region. */
  readonly endpoint?: string;
  /** By default, `AWS_REGION` or the profile's. */
  readonly region?: string;
  /** A profile in the shared AWS files. By default, `AWS_PROFILE`. */
  readonly profile?: string;
  /** Keys, or a provider of them. By default, the SDK's provider chain. */
  readonly credentials?: Credentials | (() => Promise<Credentials>);
}

interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

interface Command<Output> {
  resolveMiddleware(...args: never[]): (args: never) => Promise<{ output: Output }>;
}

export interface Link {
  readonly client: AwsClient;
  /** Made by this package, so it makes one attempt a call and times it out by itself. */
  readonly own: boolean;
  readonly timeoutMs: number;
  readonly system: System;
}

/** A service, and the time by which work on it must end. */
export interface Connection {
  readonly link: Link;
  readonly deadline: Deadline;
}

export interface LinkOptions {
  readonly client?: AwsClient;
  readonly clientConfig?: ClientConfig;
  readonly timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 3000;
const MAX_SOCKETS = 100;
const REQUEST_ATTEMPTS = 4;

/** Uses the caller's client if there is one, and otherwise makes one. */
export function createLink(make: (config: object) => AwsClient, options: LinkOptions, system: System): Link {
  const timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  if (options.client) return { client: options.client, own: false, timeoutMs, system };
  const agent = { maxSockets: MAX_SOCKETS };
  const client = make({
    ...options.clientConfig,
    // The SDK's retries would hide an unanswered attempt, and its backoff ignores our deadlines.
    maxAttempts: 1,
    requestHandler: { requestTimeout: timeoutMs, throwOnRequestTimeout: true, httpAgent: agent, httpsAgent: agent },
  });
  // The local runtime listens, to spare its functions' requests the network.
  channel('dynamodb-outbox:client').publish({ client, clientConfig: options.clientConfig, timeoutMs });
  return { client, own: true, timeoutMs, system };
}

/** One call to the client, bounded by the link's timeout and by the deadline. */
export function sendOnce<Output>({ link, deadline }: Connection, command: Command<Output>): Promise<Output> {
  const { client, system } = link;
  if (isPast(deadline, system)) return Promise.reject(timedOut('A request'));
  const limit = { at: Math.min(deadline.at, system.now() + link.timeoutMs), signal: deadline.signal };
  // Any send option would switch off the middleware cache of our own clients.
  if (link.own) return within(client.send(command as never) as Promise<Output>, limit, system, 'A request');
  const abort = new AbortController();
  const answer = client.send(command as never, { abortSignal: abort.signal } as never) as Promise<Output>;
  return within(answer, limit, system, 'A request').catch((error) => {
    abort.abort();
    throw error;
  });
}

export function budgetOf({ link, deadline }: Connection, maxAttempts?: number): RetryBudget {
  return { deadline, system: link.system, maxAttempts };
}

/** Sends a request that is safe to repeat, retrying whatever may pass. */
export function request<Output>(connection: Connection, command: Command<Output>): Promise<Output> {
  return retry<Output>(budgetOf(connection, REQUEST_ATTEMPTS), async () => {
    try {
      return await sendOnce(connection, command);
    } catch (error) {
      if (classify(error) === 'refused') throw error;
      return againOrThrow(error);
    }
  });
}

const BUSY =
  /^(Throttl|RequestThrottled|ProvisionedThroughputExceeded|RequestLimitExceeded|TooManyRequests|SlowDown|TransactionConflict|ReplicatedWriteConflict)/;
const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$/;
const REFUSED = /^(CredentialsProviderError|TransactionCanceled|ConditionalCheckFailed|Validation|AccessDenied)/;

interface SdkError {
  readonly name?: string;
  readonly code?: string;
  readonly message?: string;
  readonly $fault?: string;
  readonly $metadata?: { readonly httpStatusCode?: number; readonly clockSkewCorrected?: boolean };
}

/**
 * `busy` and `refused` attempts surely changed nothing, and only `busy` ones are worth repeating.
 * An `unclear` one may have been applied, or may yet be.
 */
export function classify(error: unknown): 'busy' | 'refused' | 'unclear' {
  const { name = '', code = '', message, $fault, $metadata } = (error ?? {}) as SdkError;
  const status = $metadata?.httpStatusCode ?? 0;
  if (name === 'TransactionInProgressException' || status === 408) return 'unclear';
  if (BUSY.test(name) || NEVER_CONNECTED.test(code) || status === 429) return 'busy';
  if (status >= 500) return 'unclear';
  if ($metadata?.clockSkewCorrected) return 'busy';
  const refused = status >= 400 || $fault === 'client' || REFUSED.test(name) || message === 'Region is missing';
  return refused ? 'refused' : 'unclear';
}

export function isNamed(error: unknown, name: string): boolean {
  return (error as SdkError | undefined)?.name === name;
}
