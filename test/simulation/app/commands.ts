import { MINUTE } from '../../../lib/base/time.js';
import type { ConsumerDescriptor, OutboxDescriptor } from '../../../lib/deployment/outputs.js';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import { routingOf } from '../../../lib/events/routing.js';
import { isOutboxError } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import { type Change, createOperator, type Finding, type Operator } from '../../../lib/operator/index.js';
import { fromWire, toWire } from '../../support/binary.js';
import { type Service, toSdkError } from '../aws/network.js';
import { Command, OUTBOX } from '../checker/operator/command.js';
import { ACTOR } from '../checker/operator/deeds.js';
import { checkFailureGroups, checkList, checkShow, checkTimeline } from '../checker/operator/lists.js';
import { checkReport } from '../checker/operator/reports.js';
import { checkStatus } from '../checker/operator/status.js';
import { checkVerify } from '../checker/operator/verify.js';
import { Process } from '../core/process.js';
import type { SimulatedConsumer } from './consumer.js';
import type { Deployment } from './deployment.js';
import { BUS_ARN } from './relays.js';

const CHECKS: Partial<Record<keyof Operator, (deployment: Deployment, command: Command, answer: Json) => void>> = {
  status: checkStatus,
  verify: checkVerify,
  list: checkList,
  failureGroups: checkFailureGroups,
  show: checkShow,
  timeline: checkTimeline,
};

const wiring = (path: string) => ({ dynamodbOutbox: 1 as const, path, busArn: BUS_ARN, mappingId: path, rules: [] });

type Deployed = Pick<SimulatedConsumer, 'subscription' | 'queue' | 'deadLetters' | 'undelivered'>;

export function outputsOf(consumers: readonly Deployed[]) {
  const { eventRetentionSeconds, markerRetentionSeconds } = DEFAULTS;
  const descriptors: (OutboxDescriptor | ConsumerDescriptor)[] = [
    {
      ...wiring(OUTBOX),
      kind: 'outbox',
      tableName: 'outbox',
      leaseSeconds: DEFAULTS.leaseSeconds,
      eventRetentionSeconds,
    },
    ...consumers.map(({ subscription, queue, deadLetters, undelivered }) => ({
      ...wiring(subscription.name),
      ...routingOf(subscription),
      kind: 'consumer' as const,
      subscription: subscription.name,
      inboxTableName: 'inbox',
      markerRetentionSeconds,
      queueUrl: queue.url,
      deadLetterQueueUrl: deadLetters.url,
      deliveryDeadLetterQueueUrl: undelivered.url,
    })),
  ];
  return { Stack: Object.fromEntries(descriptors.map((descriptor) => [descriptor.path, JSON.stringify(descriptor)])) };
}

export interface Manner {
  /** The first argument of `show` and `list`. */
  readonly subject?: string;
  /** Its requests meet no fault and take no time, so it sees one moment, even in a storm. Only for one that reads. */
  readonly instant?: boolean;
  readonly outputs?: ReturnType<typeof outputsOf>;
}

function connect({ network }: Deployment, process: Process) {
  const { client: dynamodb, clientConfig, clock } = network.clientOptions(process);
  return { clients: { ...network.operatorClients(process), dynamodb }, clientConfig, clock };
}

function connectDirectly({ dynamo, queues, bus, mappings, deeds }: Deployment, process: Process) {
  const itemAt = (table: string, { pk }: Json) => dynamo.tables[table].get(pk.S);
  const tables: Service = {
    call(action, input, caller) {
      if (action === 'GetItem') return { Item: itemAt(input.TableName, input.Key) };
      if (action !== 'BatchGetItem') return dynamo.call(action, input, caller);
      const [[table, { Keys }]] = Object.entries<Json>(input.RequestItems);
      return { Responses: { [table]: Keys.flatMap((key: Json) => itemAt(table, key) ?? []) } };
    },
  };
  const [dynamodb, sqs, eventBridge, lambda] = [tables, queues, bus, mappings].map((each) => {
    const service = deeds.tap(each);
    const call = async ({ constructor: { name }, input }: Json) =>
      fromWire(await service.call(name.replace(/Command$/, ''), toWire(input), process));
    return { send: (command: Json) => call(command).catch((error) => Promise.reject(toSdkError(error))) };
  });
  const { system } = process;
  // Reads are gathered by a timer of no length, and another task could run before the scheduler's.
  const setTimer = (callback: () => void, milliseconds: number) => {
    if (milliseconds > 0) return system.setTimer(callback, milliseconds);
    queueMicrotask(callback);
    return () => {};
  };
  return { clients: { dynamodb, sqs, eventBridge, lambda }, clock: { ...system, setTimer } };
}

/** The errors that the command may end with. */
function excusesOf({ dynamo }: Deployment, { name, subject, calm, instant }: Command): string[] {
  if (!calm && !instant) return ['EVENT_TOO_OLD', 'REQUEST_FAILED', 'TIMEOUT', 'NOT_FOUND'];
  const mayBeUnknown = name === 'endSaga' || (name === 'show' && !dynamo.tables.outbox.has(`event#${subject}`));
  return mayBeUnknown ? ['NOT_FOUND'] : [];
}

/** Runs one of the real operator's commands in a process of its own, and has the checker judge it. */
export async function runCommand(
  deployment: Deployment,
  name: keyof Operator,
  options: object,
  { subject, instant, outputs = outputsOf(deployment.consumers) }: Manner = {},
): Promise<'finished' | 'failed' | 'paused'> {
  const { world } = deployment;
  const process = new Process(world, 'operator', 30 * MINUTE);
  const command = new Command(deployment, process, name, options, subject, instant);
  deployment.deeds.follow(command);
  const connection = (instant ? connectDirectly : connect)(deployment, process);
  const operator: Json = createOperator({ outputs, ...connection, actor: ACTOR });
  const onChange = (change: Change) => {
    world.log?.(`${process.name} ${name}: ${change.id} ${change.outcome}: ${change.detail}`);
    command.notes.push(change);
  };
  const onFinding = (finding: Finding) => void command.findings.push(finding);
  const given = { ...options, ...(command.action && { onChange }), ...(name === 'verify' && { onFinding }) };

  world.log?.(`${process.name} runs ${name} ${subject ?? ''}${JSON.stringify(options)}`);
  const ending = await process.run(async () => {
    const answer = subject ? operator[name](subject, given) : operator[name](given);
    if (!(Symbol.asyncIterator in answer)) return answer;
    const entries: unknown[] = [];
    for await (const entry of answer) entries.push(entry);
    return entries;
  });
  if ('value' in ending) {
    CHECKS[name]?.(deployment, command, ending.value);
    if (command.action) checkReport(deployment, command, name === 'verify' ? ending.value.repair : ending.value);
    return 'finished';
  }
  if ('died' in ending) return process.dead ? 'failed' : 'paused';
  const { error } = ending;
  world.log?.(`${process.name} fails: ${error}`);
  // The operator wraps every error, a bug's too.
  const bug = /^(Type|Range|Reference|Syntax)Error$|^Validation|^Unsupported/.test(error.cause?.name);
  if (bug || !isOutboxError(error) || !excusesOf(deployment, command).includes(error.code)) {
    world.violate('exception', process.name, `${name} threw ${error}`);
  }
  return 'failed';
}
