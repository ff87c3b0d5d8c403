import type { Resource } from '../../local/cloudformation/deployment.js';
import { functionName } from '../../local/cloudformation/identities.js';
import { API_TYPES } from '../../local/http-apis/api.js';
import { urlOf } from '../../local/http-apis/endpoints.js';
import type { Runtime } from '../../local/runtime.js';
import { asList, type Json } from '../../local/wire.js';

/** The names or ARNs of what a resource invokes, or lets a service invoke. */
function invokedBy({ type, name, properties }: Resource): (string | undefined)[] {
  if (type === 'AWS::Lambda::EventSourceMapping') return [properties.FunctionName];
  if (type === 'AWS::Events::Rule') return asList<Json>(properties.Targets).map(({ Arn }) => Arn);
  if (type === 'AWS::Lambda::Permission')
    return String(properties.Principal).endsWith('.amazonaws.com') ? [properties.FunctionName] : [];
  const { USER_ON_EVENT_FUNCTION_ARN: onEvent, USER_IS_COMPLETE_FUNCTION_ARN: isComplete } =
    properties.Environment?.Variables ?? {};
  // The functions of the CDK's provider framework are called by CloudFormation, or by each other.
  return onEvent ? [name, onEvent, isComplete] : [properties.ServiceToken];
}

const withoutAlias = (nameOrArn = ''): string | undefined => functionName(nameOrArn).split(':')[0];

/** Where to call each API, and each function that nothing else calls: at its function URL, or else Lambda's Invoke. */
export function functionUrls({ deployment, endpoint }: Runtime): Record<string, string> {
  const invoked = new Set(deployment.resources.flatMap(invokedBy).map(withoutAlias));
  const apis = deployment.ofType(...API_TYPES).map((api) => [api.path, urlOf(deployment, api)]);
  const functions = deployment.ofType('AWS::Lambda::Function').flatMap(({ path, name }) => {
    const url = deployment.ofType('AWS::Lambda::Url').find(({ arn }) => withoutAlias(arn) === name)?.url;
    return url || !invoked.has(name) ? [[path, url ?? `${endpoint}/2015-03-31/functions/${name}/invocations`]] : [];
  });
  return Object.fromEntries([...apis, ...functions]);
}
