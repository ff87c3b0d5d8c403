import { isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { isSaga, type Subscription } from '../events/subscription.js';
import type { SagaDefinition } from '../saga/definition.js';
import { versionsOf } from '../saga/state.js';
import { compareSchemas } from './compatibility.js';
import { jsonSchemaOf, type Schema } from './json-schema.js';

/** What open sagas rely on. */
export interface SagaRecord {
  readonly timeouts: readonly string[];
  /** The state's JSON Schema, by version. It is null where the library gives none. */
  readonly state: Readonly<Record<string, Schema | null>>;
}

const ONCE_NONE = 'Once no saga has it, export with --force.';

/** The saga's part of a subscription's file, which a plain subscription lacks. */
export function readSagaRecord(path: string, { timeouts, state }: Record<string, unknown>): SagaRecord | undefined {
  if (timeouts === undefined && state === undefined) return undefined;
  const hasSchemas = isRecord(state) && Object.values(state).every((schema) => schema === null || isRecord(schema));
  if (Array.isArray(timeouts) && hasSchemas) return { timeouts, state } as SagaRecord;
  const message = `${path} must have a list of timeouts, and a schema for each version of the state. Restore it from version control.`;
  throw new OutboxError('INVALID_ARGUMENT', message);
}

/** Adds to `warnings` whatever of the state it cannot describe. */
export function sagaRecordOf(subscription: Subscription, warnings: string[] = []): SagaRecord | undefined {
  if (!isSaga(subscription)) return undefined;
  const { name, timeouts, state } = subscription as SagaDefinition;
  const schemas = versionsOf(state).map((version) => {
    const described = jsonSchemaOf(version);
    const what = `Version ${version.schemaVersion} of the state of ${name}`;
    if ('why' in described) warnings.push(`${what} has no JSON Schema, so it is not checked: ${described.why}.`);
    else if (described.opaque.length > 0) {
      warnings.push(`${what} has rules whose insides are not checked (${described.opaque.join(', ')}).`);
    }
    return [version.schemaVersion, 'why' in described ? null : described.schema];
  });
  return { timeouts, state: Object.fromEntries(schemas) };
}

/** The changes that would fail an open saga, and the harmless ones that its record lacks. */
export function reviewSaga(
  recorded: Partial<SagaRecord>,
  subscription: Subscription,
): { problems: string[]; unexported: string[] } {
  const { timeouts: oldTimeouts = [], state: oldState = {} } = recorded;
  const { timeouts = [], state = {} } = sagaRecordOf(subscription) ?? {};
  const problems: string[] = [];
  const unexported: string[] = [];
  for (const timeout of new Set([...oldTimeouts, ...timeouts])) {
    if (!oldTimeouts.includes(timeout)) unexported.push(`the timeout ${timeout} is new`);
    else if (!timeouts.includes(timeout)) {
      problems.push(
        `the timeout ${timeout} was removed. Keep it and its handler, for the sagas that set it. ${ONCE_NONE}`,
      );
    }
  }
  for (const version of Object.keys({ ...oldState, ...state })) {
    const [before, after] = [oldState[version], state[version]];
    if (before === undefined || (!before && after)) unexported.push(`version ${version} of the state is new`);
    else if (after === undefined) {
      problems.push(
        `version ${version} of the state was removed. Keep it as previous.state, with an upcast. ${ONCE_NONE}`,
      );
    } else if (before && !after) {
      problems.push(
        `version ${version} of the state no longer has a JSON Schema. If it is unchanged, export with --force.`,
      );
    } else if (before && after) {
      const { breaking, allowed } = compareSchemas(before, after, `state@${version}`);
      problems.push(...breaking.map((change) => `${change}. Undo that, and make a new version with defineSagaState.`));
      unexported.push(...allowed);
    }
  }
  const named = (text: string): string => `The saga ${subscription.name}: ${text}`;
  return { problems: problems.map(named), unexported: unexported.map(named) };
}
