import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { createJiti } from 'jiti';
import { isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { type EventDefinition, isEventDefinition, lineage } from '../events/definition.js';
import { isSubscription } from '../events/subscription.js';

export function contractName({
  source,
  type,
  schemaVersion,
}: Pick<EventDefinition, 'source' | 'type' | 'schemaVersion'>): string {
  return `${source} ${type}@${schemaVersion}`;
}

function definitionsIn(value: unknown, depth: number): EventDefinition[] {
  if (isEventDefinition(value)) return lineage(value);
  if (isSubscription(value)) return value.events.flatMap(lineage);
  // A default export, or a list or map of definitions.
  const members = depth > 0 && (isRecord(value) || Array.isArray(value)) ? Object.values(value) : [];
  return members.flatMap((member) => definitionsIn(member, depth - 1));
}

/** Every version of every event that a TypeScript or JavaScript module exports or subscribes to. */
export async function loadDefinitions(modulePath: string): Promise<EventDefinition[]> {
  const path = resolve(modulePath);
  if (!existsSync(path))
    throw new OutboxError('NOT_FOUND', `There is no file ${modulePath}. Name the module that calls defineEvent.`);
  const exported = await createJiti(path, { fsCache: false, moduleCache: false })
    .import(path)
    .catch((cause: Error) => {
      throw new OutboxError('INVALID_ARGUMENT', `Could not load ${modulePath}: ${cause.message.split('\n')[0]}`, {
        cause,
      });
    });
  const definitions = [...new Set(definitionsIn({ ...(exported as object) }, 2))];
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
  return definitions;
}
