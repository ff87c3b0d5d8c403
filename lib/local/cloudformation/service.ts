import type { Permission } from '../iam.js';
import type { Context, Request, Service } from '../service.js';
import { type Json, ServiceError, unsupportedAction } from '../wire.js';
import { stackId } from './intrinsics.js';

export class CloudFormationService implements Service {
  readonly #createdAt = Date.now();

  constructor(private readonly context: Context) {}

  permissions({ action, input }: Request): Permission[] {
    const stack = this.context.deployment.stacks.find(({ name }) => name === input.StackName);
    return [{ action: `cloudformation:${action}`, resource: stack ? stackId(stack) : (input.StackName ?? '*') }];
  }

  async call({ action, input: { StackName } }: Request): Promise<Json> {
    if (action !== 'DescribeStacks') throw unsupportedAction('CloudFormation', action);
    const { stacks, outputs } = this.context.deployment;
    const found = stacks.filter((stack) => [undefined, stack.name, stackId(stack)].includes(StackName));
    if (found.length === 0) throw new ServiceError('ValidationError', `Stack with id ${StackName} does not exist`);
    return {
      Stacks: found.map((stack) => ({
        StackId: stackId(stack),
        StackName: stack.name,
        StackStatus: 'CREATE_COMPLETE',
        CreationTime: new Date(this.#createdAt).toISOString(),
        Outputs: Object.entries(outputs[stack.name] ?? {}).map(([OutputKey, OutputValue]) => ({
          OutputKey,
          OutputValue,
          Description: stack.template.Outputs[OutputKey].Description,
        })),
      })),
    };
  }
}
