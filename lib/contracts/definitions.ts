import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { createJiti } from 'jiti';
import { isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { type EventDefinition, isEventDefinition, lineage } from '../events/definition.js';
import { isSubscription, type Subscription } from '../events/subscription.js';
import type { Subscribers } from './subscriptions.js';

export function contractName({
  source,
  type,
  schemaVersion,
}: Pick<EventDefinition, 'source' | 'type' | 'schemaVersion'>): string {
  return `${source} ${type}@${schemaVersion}`;
}

function contractsIn(value: unknown, depth: number): (EventDefinition | Subscription)[] {
  if (isEventDefinition(value) || isSubscription(value)) return [value];
  // A default export, or a list or map of definitions.
  const members = depth > 0 && (isRecord(value) || Array.isArray(value)) ? Object.values(value) : [];
  return members.flatMap((member) => contractsIn(member, depth - 1));
}

/** What a module exports. */
export interface Contracts extends Subscribers {
  /** Every version of every event that it exports or subscribes to. */
  readonly definitions: EventDefinition[];
  /** Those that it exports themselves, and not only through a subscription or an upcast. */
  readonly exported: EventDefinition[];
}

/** The exports of a TypeScript or JavaScript module. */
export async function importModule(
  modulePath: string,
  fix = 'Name the module that calls defineEvent.',
): Promise<unknown> {
  const path = resolve(modulePath);
  if (!existsSync(path)) throw new OutboxError('NOT_FOUND', `There is no file ${modulePath}. ${fix}`);
  return createJiti(path, { fsCache: false, moduleCache: false })
    .import(path)
    .catch((cause: Error) => {
      throw new OutboxError('INVALID_ARGUMENT', `Could not load ${modulePath}: ${cause.message.split('\n')[0]}`, {
        cause,
      });
    });
}

export async function loadContracts(modulePath: string): Promise<Contracts> {
  const exported = (await importModule(modulePath)) as { default?: unknown };
  // A CommonJS module's exports, its lists among them, are all inside the default one.
  const found = [...new Set([{ ...exported }, exported.default].flatMap((each) => contractsIn(each, 2)))];
  const definitions = [
    ...new Set(found.flatMap((each) => (isSubscription(each) ? each.events : each)).flatMap(lineage)),
  ];
  if (definitions.length === 0) {
    throw new OutboxError(
      'INVALID_ARGUMENT',
      `${modulePath} exports no event. Export the results of defineEvent or defineSubscription.`,
    );
  }
  const names = definitions.map(contractName);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice)
    throw new OutboxError('INVALID_ARGUMENT', `${modulePath} defines ${twice} twice. Give one a new schemaVersion.`);
  return {
    module: modulePath,
    definitions,
    exported: found.filter(isEventDefinition),
    subscriptions: found.filter(isSubscription),
  };
}
