import { Duration, Stack, Token } from 'aws-cdk-lib';
import type { IGrantable, IPrincipal } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { OutboxError } from '../../base/errors.js';
import { LONG_TIMEOUT_SECONDS, WORKER_LIMITS } from '../../deployment/worker.js';
import { seconds } from '../shared/common-props.js';
import { inRange, type Requirement } from '../shared/requirements.js';
import type { ConsumerProps } from './props.js';

const HOSTS = Symbol.for('dynamodb-outbox.hosts');

/** Takes grants and settings as a function does, for code that the constructs do not deploy. */
export class Host extends Construct implements IGrantable {
  readonly environment: Record<string, string> = {};

  constructor(
    scope: Construct,
    id: string,
    readonly grantPrincipal: IPrincipal,
  ) {
    super(scope, id);
  }

  addEnvironment(name: string, value: string): void {
    this.environment[name] = value;
  }
}

/** The consumers of one grantee share a host, since a container has one variable for the settings of them all. */
export function hostOf(scope: Construct, { worker, handler }: ConsumerProps): Host {
  const { grantee, timeout } = worker ?? {};
  if (handler || !grantee?.grantPrincipal || typeof timeout?.toSeconds !== 'function') {
    const need = handler
      ? 'a handler or a worker, and not both'
      : 'a role as worker.grantee, and a Duration as worker.timeout';
    throw new OutboxError('INVALID_CONFIG', `${scope.node.path} needs ${need}.`);
  }
  const stack = Stack.of(scope) as Stack & { [HOSTS]?: Map<IPrincipal, Host> };
  stack[HOSTS] ??= new Map();
  const host = stack[HOSTS].get(grantee.grantPrincipal) ?? new Host(scope, 'Worker', grantee.grantPrincipal);
  stack[HOSTS].set(grantee.grantPrincipal, host);
  return host;
}

/** A message that is being handled counts towards its queue's age. */
export function thresholdsOf({ worker, alarmThresholds }: ConsumerProps): ConsumerProps['alarmThresholds'] {
  const timeout = seconds(worker?.timeout, 0);
  if (timeout <= LONG_TIMEOUT_SECONDS || alarmThresholds?.queueAge) return alarmThresholds;
  return { ...alarmThresholds, queueAge: Duration.seconds(timeout + LONG_TIMEOUT_SECONDS) };
}

export function workerRequirements(props: ConsumerProps): Requirement[] {
  const { worker, maxBatchingWindow, maxConcurrency, batchSize = WORKER_LIMITS.batchSize } = props;
  if (!worker) return [];
  const { timeout } = worker;
  return [
    [!Token.isUnresolved(batchSize) && !timeout.isUnresolved(), "A worker's timeout and batchSize cannot be tokens."],
    inRange('worker.timeout, in seconds,', timeout.toSeconds({ integral: false }), 1, WORKER_LIMITS.timeoutSeconds),
    inRange('batchSize', batchSize, 1, WORKER_LIMITS.batchSize, 'a worker gets no more from one receive'),
    [
      maxBatchingWindow === undefined && maxConcurrency === undefined,
      "maxBatchingWindow and maxConcurrency set Lambda's mapping, and a worker has none. Use startWorker's concurrentBatches.",
    ],
  ];
}
