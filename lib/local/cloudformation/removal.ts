import type { Resource } from './deployment.js';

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
