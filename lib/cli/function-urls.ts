import { readAssembly, type Stack } from '../local/cloudformation/assembly.js';
import type { LocalAws } from '../local/index.js';
import type { Json } from '../local/wire.js';

const TRIGGERS = ['AWS::Lambda::EventSourceMapping', 'AWS::Events::Rule'];

function refersTo(value: Json, logicalId: string): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (value.Ref === logicalId || value['Fn::GetAtt']?.[0] === logicalId) return true;
  return Object.values<Json>(value).some((member) => refersTo(member, logicalId));
}

function urlsOf(aws: LocalAws, { template, paths }: Stack): [path: string, url: string][] {
  const resources = Object.entries<Json>(template.Resources ?? {});
  const mentioning = (logicalId: string, types: string[]) =>
    resources.find(([, other]) => types.includes(other.Type) && refersTo(other.Properties, logicalId));
  return resources.flatMap(([logicalId, { Type }]) => {
    const path = paths.get(logicalId);
    if (Type !== 'AWS::Lambda::Function' || !path?.endsWith('/Resource')) return [];
    const urlPath = paths.get(mentioning(logicalId, ['AWS::Lambda::Url'])?.[0] ?? '');
    if (!urlPath && mentioning(logicalId, TRIGGERS)) return [];
    const invocations = `${aws.clientConfig.endpoint}/2015-03-31/functions/${aws.resource(path).name}/invocations`;
    return [[path.slice(0, -'/Resource'.length), (urlPath && aws.resource(urlPath).url) || invocations]];
  });
}

/** Where to call each function that no queue, stream or rule calls: its function URL, or else Lambda's Invoke. */
export function functionUrls(aws: LocalAws, assembly: string): Record<string, string> {
  return Object.fromEntries(readAssembly(assembly).flatMap((stack) => urlsOf(aws, stack)));
}
