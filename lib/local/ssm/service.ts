import type { Permission } from '../iam.js';
import type { Context, Request, Service } from '../service.js';
import { asList, type Json, ServiceError, unsupportedAction } from '../wire.js';

const nameOf = (nameOrArn = ''): string => nameOrArn.replace(/^arn:.*?:parameter/, '');

/** Reads of the parameters that the templates declare or `values` gives. */
export class SsmService implements Service {
  constructor(private readonly context: Context) {}

  permissions({ action, input }: Request): Permission[] {
    const names = asList<string>(input.Name ?? input.Names ?? input.Path);
    return names.map((name) => ({ action: `ssm:${action}`, resource: this.#find(name)?.ARN ?? this.#arn(name) }));
  }

  async call({ action, input }: Request): Promise<Json> {
    const { deployment, advice } = this.context;
    const read = (names: string[]): Json[] => deployment.requireKnown(names.flatMap((name) => this.#find(name) ?? []));
    switch (action) {
      case 'GetParameter': {
        const [Parameter] = read([input.Name]);
        if (Parameter) return { Parameter };
        throw new ServiceError(
          'ParameterNotFound',
          `No stack makes ${input.Name}. ${advice.value(nameOf(input.Name))}.`,
        );
      }
      case 'GetParameters': {
        const names = asList<string>(input.Names);
        return { Parameters: read(names), InvalidParameters: names.filter((name) => !this.#find(name)) };
      }
      case 'GetParametersByPath': {
        const prefix = String(input.Path).replace(/\/?$/, '/');
        const declared = deployment.ofType('AWS::SSM::Parameter').map(({ name }) => name);
        const names = [...new Set([...declared, ...Object.keys(deployment.options.values)])].filter(
          (name) => name.startsWith(prefix) && (input.Recursive || !name.includes('/', prefix.length)),
        );
        return { Parameters: read(names.sort()) };
      }
      default:
        throw unsupportedAction('SSM', action);
    }
  }

  #find(nameOrArn: string): Json {
    const { deployment } = this.context;
    const declared = deployment.ofType('AWS::SSM::Parameter').find(({ name, arn }) => [name, arn].includes(nameOrArn));
    const Name = declared?.name ?? nameOf(nameOrArn);
    const Value = deployment.value(Name, declared?.path ?? Name) ?? declared?.properties.Value;
    if (Value === undefined) return undefined;
    const ARN = declared?.arn ?? this.#arn(nameOrArn);
    return {
      Name,
      ARN,
      Value: String(Value),
      Type: declared?.properties.Type ?? 'String',
      Version: 1,
      DataType: 'text',
    };
  }

  #arn(name: string): string {
    const { region, account } = this.context;
    return name.startsWith('arn:') ? name : `arn:aws:ssm:${region}:${account}:parameter/${name.replace(/^\//, '')}`;
  }
}
