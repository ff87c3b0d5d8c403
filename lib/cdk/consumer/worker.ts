import { Fn, Stack, Token } from 'aws-cdk-lib';
import { MathExpression } from 'aws-cdk-lib/aws-cloudwatch';
import type { IGrantable, IPrincipal } from 'aws-cdk-lib/aws-iam';
import { EventSourceMapping, type IEventSourceMapping } from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { OutboxError } from '../../base/errors.js';
import { WORKER_LIMITS } from '../../deployment/worker.js';
import { PERIOD } from '../shared/alarms.js';
import { inRange, type Requirement } from '../shared/requirements.js';
import type { AnyConsumerProps } from './props.js';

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
export function hostOf(scope: Construct, { worker, handler }: AnyConsumerProps): Host {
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

export function workerRequirements(props: AnyConsumerProps): Requirement[] {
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

/**
 * Release 1.0.0's command asks Lambda about every consumer's mapping, and tells consumers apart by it. Given a UUID
 * that is no mapping's, it reports one that is missing, and does everything else.
 */
export function absentMapping(scope: Construct): IEventSourceMapping {
  const stackUuid = Fn.select(2, Fn.split('/', Stack.of(scope).stackId));
  return EventSourceMapping.fromEventSourceMappingId(scope, 'Mapping', stackUuid);
}

/** The type promises a mapping, so asking for it explains itself instead of giving undefined. */
export function refuseMapping(consumer: Construct): void {
  Object.defineProperty(consumer, 'mapping', {
    enumerable: false,
    get() {
      throw new OutboxError('INVALID_CONFIG', `${consumer.node.path} has no mapping, since a worker polls its queue.`);
    },
  });
}

/** SQS counts every poll as one or the other, wherever the worker's own logs go. */
export function receivesOf(queue: IQueue): MathExpression {
  return new MathExpression({
    expression: 'FILL(received, 0) + FILL(none, 0)',
    usingMetrics: { received: queue.metricNumberOfMessagesReceived(), none: queue.metricNumberOfEmptyReceives() },
    label: 'Receives',
    period: PERIOD,
  });
}
