import type { Deployment } from '../cloudformation/deployment.js';
import type { Permission } from '../iam.js';
import type { Context, Request, Service } from '../service.js';
import { type Json, ServiceError, unsupportedAction } from '../wire.js';
import { secretText } from './secret.js';

const VERSION_ID = '00000000-0000-4000-8000-000000000000';

/** Reads of the secrets that the templates declare or `values` gives. */
export class SecretsService implements Service {
  constructor(private readonly context: Context) {}

  permissions({ action, input }: Request): Permission[] {
    return [{ action: `secretsmanager:${action}`, resource: this.#find(input.SecretId).ARN }];
  }

  async call({ action, input }: Request): Promise<Json> {
    if (action !== 'GetSecretValue') throw unsupportedAction('Secrets Manager', action);
    const { deployment, advice } = this.context;
    const secret = this.#find(input.SecretId);
    if (secret.SecretString === undefined || (input.VersionStage ?? 'AWSCURRENT') !== 'AWSCURRENT') {
      const message = `Secrets Manager can't find the specified secret. ${advice.value(secret.Name)}.`;
      throw new ServiceError('ResourceNotFoundException', message);
    }
    deployment.requireKnown(secret.SecretString);
    return { ...secret, VersionId: VERSION_ID, VersionStages: ['AWSCURRENT'] };
  }

  /** An id is a name, an ARN, or an ARN without its last six characters. */
  #find(id = ''): { Name: string; ARN: string; SecretString: string | undefined } {
    const { deployment, region, account } = this.context;
    const declared = declaredSecret(deployment, id);
    if (declared) {
      const { name, arn, path, properties } = declared;
      const stated = secretText(name, properties.SecretString, properties.GenerateSecretString);
      return { Name: name, ARN: arn, SecretString: deployment.value(name, arn, path) ?? stated };
    }
    const isArn = id.startsWith('arn:');
    const tail = id.replace(/^arn:.*:secret:/, '');
    const complete = isArn && /-\w{6}$/.test(tail) && deployment.value(tail) === undefined;
    const Name = complete ? tail.slice(0, -7) : tail;
    const arn = isArn ? id : `arn:aws:secretsmanager:${region}:${account}:secret:${id}`;
    return { Name, ARN: complete ? arn : `${arn}-000000`, SecretString: deployment.value(Name, tail, id) };
  }
}

function declaredSecret(deployment: Deployment, id: string) {
  return deployment
    .ofType('AWS::SecretsManager::Secret')
    .find(({ name, arn }) => [name, arn, arn.slice(0, -7)].includes(id));
}
