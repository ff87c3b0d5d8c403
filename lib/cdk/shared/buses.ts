import { Annotations, Stack, Token } from 'aws-cdk-lib';
import { type CfnEventBus, EventBus, type IEventBus } from 'aws-cdk-lib/aws-events';
import type { Construct } from 'constructs';
import type { Requirement } from './requirements.js';

/** Whether CDK derived the stack's name from its path, as it does when neither it nor its stage is given a name. */
function isNamedByPath(stack: Stack): boolean {
  if (stack.nestedStackParent) return isNamedByPath(stack.nestedStackParent);
  const letters = (text: string): string => text.replace(/[^A-Za-z0-9]/g, '');
  return new RegExp(`^${letters(stack.node.path)}([0-9A-F]{8})?$`).test(letters(stack.stackName));
}

/**
 * CDK names a bus by its construct's path alone, so two stacks that differ only in `stackName` ask for one name.
 * A better default would replace every deployed bus, so this warns, and `prop` is the way out.
 */
export function createBus(scope: Construct, prop: string, eventBusName: string | undefined): EventBus {
  const bus = new EventBus(scope, 'Bus', { eventBusName });
  if (eventBusName === undefined && !isNamedByPath(Stack.of(scope))) {
    Annotations.of(bus).addWarningV2(
      'dynamodb-outbox:busName',
      "This bus's name does not include the stack's name, so a second copy of this stack cannot be deployed to the " +
        `same account and region. Set ${prop}. If the bus is already deployed, give its present name: another replaces it.`,
    );
  }
  return bus;
}

export function sameRegion(scope: Construct, bus: IEventBus): Requirement {
  const regions = [bus.env.region, Stack.of(scope).region];
  const met = regions.some((region) => Token.isUnresolved(region)) || regions[0] === regions[1];
  return [met, `The bus is in ${regions[0]} and this stack in ${regions[1]}. Use a bus in the stack's own region.`];
}

/** An imported one shows only by its name, which alone among buses' has slashes. */
export function isPartnerBus(bus: IEventBus): boolean {
  return (
    (bus.node.defaultChild as CfnEventBus | undefined)?.eventSourceName !== undefined || bus.eventBusName.includes('/')
  );
}

export function isForeign(scope: Construct, bus: IEventBus): boolean {
  return !Token.isUnresolved(bus.env.account) && bus.env.account !== Stack.of(scope).account;
}
