import { Aws, type CfnResource, Stack } from 'aws-cdk-lib';
import { CfnParameter } from 'aws-cdk-lib/aws-ssm';
import { Construct } from 'constructs';

export type StoreKind = 'outbox' | 'inbox';

const GUARD_ID = 'RenameGuard';

/** The first construct of each kind in a stack. */
const firsts = new WeakMap<Stack, Partial<Record<StoreKind, Construct>>>();

/** For a construct whose id cannot change, or that is no longer the only one of its kind. */
export function removeRenameGuard(owner: Construct): void {
  owner.node.tryFindChild(GUARD_ID)?.node.tryRemoveChild('Resource');
}

/**
 * Makes a deploy fail that would put an empty table in the place of this one. The parameter's name stays when the
 * table's logical id changes, and CloudFormation makes a new resource before it deletes the old, so the two collide.
 */
export function guardAgainstRename(owner: Construct, kind: StoreKind, table: CfnResource): void {
  const stack = Stack.of(owner);
  const first = firsts.get(stack)?.[kind];
  if (first) {
    // Of two, either may be the new one, and adding one is no mistake.
    removeRenameGuard(first);
    return;
  }
  firsts.set(stack, { ...firsts.get(stack), [kind]: owner });
  const guard = new Construct(owner, GUARD_ID);
  const parameter = new CfnParameter(guard, 'Resource', {
    // CloudFormation's error shows nothing but the name.
    name: `/dynamodb-outbox/${Aws.STACK_NAME}/a-renamed-${kind}-would-be-empty-so-keep-its-construct-id`,
    type: 'String',
    value: `Stops a deploy that would replace the ${kind}'s table with an empty one.`,
  });
  parameter.overrideLogicalId(`${table.logicalId}${GUARD_ID}`);
  // Whatever an aspect says. One that outlived its stack would fail the next deploy of that name.
  for (const policy of ['DeletionPolicy', 'UpdateReplacePolicy']) parameter.addOverride(policy, 'Delete');
  // So that the deploy fails before any function is given a new table.
  table.node.addDependency(guard);
}
