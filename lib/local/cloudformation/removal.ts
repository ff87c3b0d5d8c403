import type { Deployment, Resource } from './deployment.js';

const PARAMETER = 'AWS::SSM::Parameter';

/** The resources of `old` that an update to `next` deletes: those that went or were replaced, unless they are retained. */
export function deletedBy(next: readonly Resource[], old: readonly Resource[]): Resource[] {
  return old.filter(({ name, stack, logicalId }) => {
    if (next.some((each) => each.name === name)) return false;
    const successor = next.find((each) => each.stack.name === stack.name && each.logicalId === logicalId);
    const policy = successor
      ? successor.stack.template.Resources[logicalId].UpdateReplacePolicy
      : stack.template.Resources[logicalId].DeletionPolicy;
    return policy !== 'Retain' && policy !== 'RetainExceptOnCreate';
  });
}

/** CloudFormation makes a resource before it deletes the one that it follows, so a name cannot pass between them. */
export function refuseTakenParameters(next: Deployment, old: Deployment): void {
  const taken = old.ofType(PARAMETER);
  for (const { name, stack, logicalId, path } of next.ofType(PARAMETER)) {
    const holder = taken.find((each) => each.name === name && each.stack.name === stack.name);
    if (holder && holder.logicalId !== logicalId)
      throw new Error(`${path} cannot be made, since ${name} already exists in the stack, as ${holder.path}.`);
  }
}
