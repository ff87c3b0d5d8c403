import { DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { isRecord } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import { type Connection, isNamed, request } from '../../base/requests.js';
import { type Descriptor, parseDescriptors } from '../../deployment/outputs.js';
import type { OperatorOptions } from './operator-options.js';

const valuesOf = (outputs: unknown): unknown[] => (isRecord(outputs) ? Object.values(outputs) : []);

async function stackOutputs(cloudFormation: Connection, StackName: string): Promise<unknown[]> {
  try {
    const { Stacks } = await request(cloudFormation, new DescribeStacksCommand({ StackName }));
    return (Stacks?.[0]?.Outputs ?? []).map((output) => output.OutputValue);
  } catch (cause) {
    if (!isNamed(cause, 'ValidationError')) throw cause;
    const message = `There is no stack named ${StackName}. Check the name, the account and the region.`;
    throw new OutboxError('NOT_FOUND', message, { cause });
  }
}

/** The stacks that were named, and those of the given outputs that have an outbox or a consumer. */
export function stackNames({ stacks = [], outputs = {} }: OperatorOptions): string[] {
  const described = Object.entries(outputs).filter(([, stack]) => parseDescriptors(valuesOf(stack)).length > 0);
  return [...new Set([...stacks, ...described.map(([name]) => name)])].sort();
}

/** Every outbox and consumer that the stacks' outputs describe, in the order of their paths. */
export async function discover(options: OperatorOptions, cloudFormation: () => Connection): Promise<Descriptor[]> {
  const { stacks = [], outputs = {} } = options;
  const fetched = await Promise.all(stacks.map((stack) => stackOutputs(cloudFormation(), stack)));
  const given = Object.values(outputs).map(valuesOf);
  const all = parseDescriptors([...given, ...fetched].flat());
  if (all.length === 0) {
    const where = stacks.length > 0 ? `The stack ${stacks.join(', ')} has` : 'The outputs describe';
    throw new OutboxError('NOT_FOUND', `${where} no Outbox or Consumer. Name the stack that has them.`);
  }
  const idOf = (descriptor: Descriptor) => (descriptor.kind === 'inbox' ? descriptor.tableName : descriptor.mappingId);
  const distinct = new Map(all.map((descriptor) => [`${descriptor.path} ${idOf(descriptor)}`, descriptor]));
  return [...distinct.values()].sort((a, b) => a.path.localeCompare(b.path, 'en'));
}
