import { Resource, Stack } from 'aws-cdk-lib';
import { type Grant, type IGrantable, ManagedPolicy, Policy } from 'aws-cdk-lib/aws-iam';
import { Dependable, type IConstruct } from 'constructs';
import { isRecord } from '../../base/checks.js';
import { requireAtSynth } from './requirements.js';

const watched = new WeakSet<IConstruct>();

/** Such as `arn:aws:sqs:us-east-1:111122223333:`. */
const ARN_START = 35;
/** CloudFormation names a resource STACK-ID-SUFFIX, and cuts that to fit. */
const NAME = { suffix: 14, longest: 64 };
const TYPICAL = { 'AWS::Partition': 3, 'AWS::Region': 9, 'AWS::AccountId': 12, id: 36, arn: 90 };

/** About how long a value of a template is once it is deployed. */
function deployedLength(node: unknown, stackName: string): number {
  if (!isRecord(node)) return String(node).length;
  const [separator, parts] = (node['Fn::Join'] ?? []) as [string?, unknown[]?];
  if (parts) return parts.map((part) => 'x'.repeat(deployedLength(part, stackName))).join(separator).length;
  if (node.Ref) return TYPICAL[node.Ref as keyof typeof TYPICAL] ?? TYPICAL.id;
  const [id] = (node['Fn::GetAtt'] ?? []) as string[];
  return id ? ARN_START + Math.min(stackName.length + id.length + NAME.suffix, NAME.longest) : TYPICAL.arn;
}

function sizeOf(policy: Policy | ManagedPolicy): number {
  const stack = Stack.of(policy);
  const isToken = (node: unknown): boolean => isRecord(node) && /^(Ref$|Fn::)/.test(Object.keys(node)[0] ?? '');
  const deployed = (_key: string, node: unknown): unknown =>
    isToken(node) ? 'x'.repeat(deployedLength(node, stack.stackName)) : node;
  return JSON.stringify(stack.resolve(policy.document) ?? {}, deployed).length;
}

/** IAM's limit in characters. A role that is made in the app has none here, since the CDK splits its policy. */
function limitOf(policy: Policy | ManagedPolicy, principal: object): [limit: number, what: string] | undefined {
  if (policy instanceof ManagedPolicy) return [6144, 'a managed policy'];
  if ('userName' in principal) return [2048, "a user's inline policies"];
  if ('groupName' in principal) return [5120, "a group's inline policies"];
  const isOwnRole = 'roleName' in principal && Resource.isOwnedResource(principal as object as IConstruct);
  return isOwnRole ? undefined : [10_240, "a role's inline policies"];
}

/** Refuses at synthesis a policy that `grant` is in and that IAM would refuse in the middle of a deploy. */
export function requireRoomFor(grant: Grant, { grantPrincipal }: IGrantable): Grant {
  for (const policy of Dependable.of(grant).dependencyRoots) {
    if (watched.has(policy) || !(policy instanceof Policy || policy instanceof ManagedPolicy)) continue;
    watched.add(policy);
    const [limit, what] = limitOf(policy, grantPrincipal) ?? [];
    if (limit === undefined) continue;
    requireAtSynth(policy, () => {
      const size = sizeOf(policy);
      const problem = `These grants come to about ${size} characters, and IAM allows ${what} ${limit}.`;
      const fix = 'Grant to a Role made in this app, whose policy the CDK splits, and let the grantee assume it.';
      return [[size <= limit, `${problem} ${fix}`]];
    });
  }
  return grant;
}
