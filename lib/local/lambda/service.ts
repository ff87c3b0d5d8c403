import type { Permission } from '../iam.js';
import type { Caller, Context, Request, Service } from '../service.js';
import { type Json, ServiceError, tryParse, unsupportedAction } from '../wire.js';
import type { Functions } from './functions.js';
import type { Mapping } from './mapping.js';
import type { Mappings } from './mappings.js';

function describeMapping({ resource, target, enabled, batchSize }: Mapping): Json {
  const { FunctionName: _name, Enabled: _enabled, Tags: _tags, ...settings } = resource.properties;
  return {
    ...settings,
    UUID: resource.name,
    EventSourceMappingArn: resource.arn,
    FunctionArn: target.resource.arn,
    BatchSize: batchSize,
    State: enabled ? 'Enabled' : 'Disabled',
    StateTransitionReason: 'USER_INITIATED',
  };
}

export class LambdaService implements Service {
  constructor(
    private readonly context: Context,
    private readonly functions: Functions,
    private readonly mappings: Mappings,
  ) {}

  permissions({ action, input }: Request): Permission[] {
    const name = `lambda:${action === 'Invoke' ? 'InvokeFunction' : action}`;
    if (input.UUID) {
      const { resource, target } = this.#mapping(input.UUID);
      return [{ action: name, resource: resource.arn, context: { 'lambda:FunctionArn': target.resource.arn } }];
    }
    const onFunction = input.FunctionName && !action.startsWith('List');
    return [
      {
        action: name,
        resource: onFunction ? this.functions.find(input.FunctionName, input.Qualifier).resource.arn : '*',
      },
    ];
  }

  async call({ action, input, caller }: Request): Promise<Json> {
    switch (action) {
      case 'Invoke':
        return this.#invoke(input, caller);
      case 'GetFunctionConfiguration': {
        const { resource, timeoutSeconds, version } = this.functions.find(input.FunctionName, input.Qualifier);
        const {
          Runtime,
          Role,
          Handler,
          Description,
          MemorySize = 128,
          Environment,
          Architectures,
        } = resource.properties;
        const settings = { Runtime, Role, Handler, Description, MemorySize, Environment, Architectures };
        return {
          ...settings,
          FunctionName: resource.name,
          FunctionArn: resource.arn,
          Timeout: timeoutSeconds,
          Version: version,
          LastModified: new Date(this.functions.modifiedAt(resource)).toISOString().replace('Z', '+0000'),
          State: 'Active',
        };
      }
      case 'ListEventSourceMappings': {
        const found = this.mappings.all
          .filter(({ target }) => !input.FunctionName || target === this.functions.find(input.FunctionName))
          .filter(
            ({ resource }) => !input.EventSourceArn || resource.properties.EventSourceArn === input.EventSourceArn,
          );
        return { EventSourceMappings: found.map(describeMapping) };
      }
      case 'GetEventSourceMapping':
        return describeMapping(this.#mapping(input.UUID));
      case 'UpdateEventSourceMapping': {
        const { UUID, Enabled, ...others } = input;
        const mapping = this.#mapping(UUID);
        if (Object.keys(others).length > 0)
          throw unsupportedAction('Lambda', `${action} of ${Object.keys(others).join(', ')}`);
        mapping.enabled = Enabled ?? mapping.enabled;
        return describeMapping(mapping);
      }
      default:
        throw unsupportedAction('Lambda', action);
    }
  }

  async #invoke(
    { FunctionName, Qualifier, InvocationType, Payload, TraceHeader }: Json,
    caller?: Caller,
  ): Promise<Json> {
    const target = this.functions.find(FunctionName, Qualifier);
    const payload = Payload || '{}';
    if (tryParse(payload) === undefined) {
      throw new ServiceError('InvalidRequestContentException', 'Could not parse request body into json');
    }
    if (InvocationType === 'DryRun') return { StatusCode: 204 };
    if (InvocationType === 'Event') {
      this.functions.invokeAsync(target.resource.arn, payload, {
        traceHeader: TraceHeader,
        schedule: caller?.schedule,
      });
      return { StatusCode: 202 };
    }
    const outcome = await this.context.activity.track(target.invoke(payload, { traceHeader: TraceHeader }));
    const answer = { StatusCode: 200, ExecutedVersion: target.version };
    if (!outcome.error) return { ...answer, Payload: outcome.payload };
    return { ...answer, FunctionError: 'Unhandled', Payload: JSON.stringify(outcome.error) };
  }

  #mapping(uuid: string): Mapping {
    const found = this.mappings.all.find(({ resource }) => resource.name === uuid);
    if (found) return found;
    throw new ServiceError('ResourceNotFoundException', `Event source mapping not found: ${uuid}`, 404);
  }
}
