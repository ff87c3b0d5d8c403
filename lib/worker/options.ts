import { constants } from 'node:os';
import { checkCounts, checkKeys, isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import type { AwsClient, ClientConfig } from '../base/requests.js';
import { CONSUMER_CODE, type ConsumerHandler } from '../consumer/consumer.js';
import type { ConsumerCode } from '../consumer/process.js';
import { CONSUMER_VARIABLE, readSettings } from '../deployment/settings.js';
import { WORKER_LIMITS, type WorkerSettings } from '../deployment/worker.js';
import { storedNameOf } from '../events/subscription.js';

/** The options of `startWorker`. A container that has a `Consumer` construct's `environment` needs none. */
export interface WorkerOptions {
  /** How many batches are polled for and handled at once. By default 5. */
  readonly concurrentBatches?: number;
  /** The signals that stop the worker. By default SIGTERM and SIGINT. With none, call `stop` yourself. */
  readonly stopSignals?: readonly NodeJS.Signals[];
  /** The queue to poll. By default, the construct's. */
  readonly queueUrl?: string;
  /** How long a batch may take: up to 39,600, which is 11 hours. By default, the construct's. */
  readonly timeoutSeconds?: number;
  /** The most messages in a batch, up to 10. By default the construct's, or 10. */
  readonly batchSize?: number;
  /** Receives and deletes messages. By default, a client made from `clientConfig`. */
  readonly sqsClient?: AwsClient;
  /** For that client. By default it follows the environment. */
  readonly clientConfig?: ClientConfig;
  /** Gets a line when a poll or a whole batch fails. By default, a Powertools logger. */
  readonly logger?: Logger;
}

export interface WorkerPlan {
  readonly queueUrl: string;
  readonly timeoutSeconds: number;
  readonly batchSize: number;
  readonly concurrentBatches: number;
  readonly stopSignals: readonly NodeJS.Signals[];
}

const COUNTS = ['concurrentBatches', 'timeoutSeconds', 'batchSize'] as const;
/** Each holds one of the SQS client's hundred connections while it waits. */
const MAX_CONCURRENT_BATCHES = 50;

function refuse(message: string): never {
  throw new OutboxError('INVALID_CONFIG', message);
}

/** `process.on` takes any name, and a worker that waits for the wrong one is killed in mid-batch. */
function checkSignals(signals: unknown): void {
  if (!Array.isArray(signals)) refuse("stopSignals must be a list, such as ['SIGTERM'].");
  for (const signal of signals) {
    if (Object.hasOwn(constants.signals, signal) && signal !== 'SIGKILL' && signal !== 'SIGSTOP') continue;
    refuse(
      `stopSignals has ${String(signal)}, which is no signal that a process can catch. Use names such as 'SIGTERM'.`,
    );
  }
}

/** Most of these are first used when something has gone wrong, where a mistake would end the process. */
function checkParts({ queueUrl, sqsClient, clientConfig, logger }: WorkerOptions): void {
  const has = (part: unknown, ...methods: string[]): boolean =>
    part === undefined || (isRecord(part) && methods.every((name) => typeof part[name] === 'function'));
  if (queueUrl !== undefined && typeof queueUrl !== 'string') refuse('queueUrl must be a string.');
  if (!has(sqsClient, 'send')) refuse('sqsClient must be an SQSClient.');
  if (!has(clientConfig)) refuse("clientConfig must be an object, such as { region: 'eu-west-1' }.");
  if (!has(logger, 'warn', 'error')) refuse('logger must have the methods warn and error.');
}

/** A handler that has been wrapped no longer says whose it is, so it takes the only worker's settings. */
function deployedSettings(handler: ConsumerHandler, queueUrl: string | undefined): WorkerSettings | undefined {
  const code = (handler as { [CONSUMER_CODE]?: ConsumerCode })[CONSUMER_CODE];
  const entries = (readSettings<WorkerSettings[]>(CONSUMER_VARIABLE) ?? []).filter(
    (entry) =>
      entry.worker &&
      (!code || entry.subscription === storedNameOf(code.subscription)) &&
      (!queueUrl || entry.queueUrl === queueUrl),
  );
  if (entries.length <= 1) return entries[0];
  const names = entries.map(({ subscription }) => subscription).join(', ');
  return refuse(`This handler could be that of ${names}. Pass the result of createConsumer itself, or { queueUrl }.`);
}

/** What the construct put in the environment, overridden by `options`. */
export function planWorker(handler: ConsumerHandler, options: WorkerOptions): WorkerPlan {
  if (typeof handler !== 'function') refuse('startWorker takes the result of createConsumer, and then its options.');
  const known = [...COUNTS, 'stopSignals', 'queueUrl', 'sqsClient', 'clientConfig', 'logger'];
  checkKeys(options, known, 'startWorker', 'INVALID_CONFIG');
  checkCounts(Object.fromEntries(COUNTS.map((name) => [name, options[name]])), 'INVALID_CONFIG');
  checkParts(options);
  const deployed = deployedSettings(handler, options.queueUrl);
  const {
    queueUrl = deployed?.queueUrl,
    timeoutSeconds = deployed?.worker?.timeoutSeconds,
    batchSize = deployed?.worker?.batchSize ?? WORKER_LIMITS.batchSize,
    concurrentBatches = 5,
    stopSignals = ['SIGTERM', 'SIGINT'],
  } = options;
  if (!queueUrl || !timeoutSeconds) {
    refuse(
      "This worker has no queue or no timeout. Give its Consumer the worker prop and the container that Consumer's " +
        'environment, or pass { queueUrl, timeoutSeconds }.',
    );
  }
  checkSignals(stopSignals);
  const plan = { queueUrl, timeoutSeconds, batchSize, concurrentBatches, stopSignals: [...stopSignals] };
  const limits = { ...WORKER_LIMITS, concurrentBatches: MAX_CONCURRENT_BATCHES };
  for (const name of COUNTS) {
    if (plan[name] > limits[name]) refuse(`${name} is ${plan[name]}, but must be at most ${limits[name]}.`);
  }
  return plan;
}
