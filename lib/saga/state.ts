import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkCounts, checkKeys } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { parseJson } from '../events/envelope.js';
import { encodeJson } from '../events/json.js';
import { decodePayload, encodePayload, type Versioned } from '../events/payload.js';
import type { SagaItem } from '../store/inbox/sagas.js';
import { keepUnknown } from './unknown-fields.js';

/** An item's 400 KB, less room for its keys, timeouts and history. */
const STATE_LIMIT = { bytes: 262_144, fix: 'Keep the bulk in a table of your own, and its key in the state.' };

// Registered, since a definition may come from the package's other module format.
const VERSIONS = Symbol.for('dynamodb-outbox.saga-state');

/** Conditional, so that the compiler settles it before it reads the function, and keeps a literal such as `'due'`. */
export type Maker<From, To> = [To] extends [unknown] ? (from: From) => To | Promise<To> : never;

type Stored = Pick<SagaItem, 'state' | 'stateVersion'>;

type Version = Omit<Versioned, 'type'>;

export function isSchema(value: unknown): value is StandardSchemaV1 {
  return typeof (value as StandardSchemaV1 | undefined)?.['~standard']?.validate === 'function';
}

/** Oldest first. A plain schema is version 1. */
export function versionsOf(schema: StandardSchemaV1): readonly Version[] {
  return (schema as { [VERSIONS]?: readonly Version[] })[VERSIONS] ?? [{ schemaVersion: 1, schema }];
}

/**
 * Gives a saga's state a new shape, while sagas are open in the old one. Give the result to `defineSaga` as its `state`.
 *
 * @example
 * ```ts
 * import { defineSagaState } from 'dynamodb-outbox';
 * import { z } from 'zod';
 *
 * export const state = defineSagaState({
 *   schemaVersion: 2,
 *   schema: z.object({ payment: z.enum(['due', 'paid', 'refunded']) }),
 *   previous: {
 *     state: z.object({ paid: z.boolean() }),
 *     upcast: ({ paid }) => ({ payment: paid ? 'paid' : 'due' }),
 *   },
 * });
 * ```
 */
export function defineSagaState<Schema extends StandardSchemaV1, Previous extends StandardSchemaV1 = never>(version: {
  /** A whole number. A plain schema counts as version 1. */
  readonly schemaVersion: number;
  /** Any Standard Schema. What it outputs is what is stored. */
  readonly schema: Schema;
  /** The state before this one, and how it becomes this one. Without it, a saga of an older version cannot go on. */
  readonly previous?: {
    readonly state: Previous;
    readonly upcast: Maker<StandardSchemaV1.InferOutput<Previous>, NoInfer<StandardSchemaV1.InferInput<Schema>>>;
  };
}): StandardSchemaV1<StandardSchemaV1.InferInput<Schema>, StandardSchemaV1.InferOutput<Schema>> {
  checkKeys(version, ['schemaVersion', 'schema', 'previous'], 'defineSagaState', 'INVALID_CONFIG');
  const { schemaVersion = 0, schema, previous } = version;
  const misdefined = (problem: string) => new OutboxError('INVALID_CONFIG', `defineSagaState: ${problem}`);
  checkCounts({ schemaVersion }, 'INVALID_CONFIG');
  if (!isSchema(schema)) throw misdefined('schema must be a Standard Schema, such as one from zod or valibot.');
  if (previous !== undefined && !(isSchema(previous?.state) && typeof previous.upcast === 'function')) {
    throw misdefined('previous must have the earlier state and an upcast function.');
  }
  const older = previous ? versionsOf(previous.state) : [];
  const before = older.at(-1)?.schemaVersion ?? 0;
  if (before >= schemaVersion)
    throw misdefined(`schemaVersion must be above that of previous.state, which is ${before}.`);
  return Object.freeze({
    '~standard': schema['~standard'],
    [VERSIONS]: [...older, { schemaVersion, schema, previous }],
  });
}

/** Turns one definition's state into what is stored, and back. */
export class StateCodec {
  readonly #versions: readonly Versioned[];
  readonly #current: Versioned;

  constructor(
    private readonly name: string,
    schema: StandardSchemaV1,
  ) {
    this.#versions = versionsOf(schema).map((version) => ({ ...version, type: name }));
    this.#current = this.#versions.at(-1) as Versioned;
  }

  begin(initial: unknown): Promise<unknown> {
    return decodePayload([this.#current], initial, 'initial()', 'Correct what it returns.');
  }

  async decode({ state, stateVersion }: Stored): Promise<unknown> {
    const from = this.#versions.findIndex(({ schemaVersion }) => schemaVersion === stateVersion);
    if (from < 0) {
      const known = this.#versions.map(({ schemaVersion }) => schemaVersion).join(', ');
      throw new OutboxError(
        'UNKNOWN_VERSION',
        `This code cannot read version ${Number(stateVersion)} of the state of ${this.name}, only ${known}. Deploy a ` +
          'saga that can, and redrive the event.',
      );
    }
    const fix = 'Give the new shape a version with defineSagaState, and redrive the event.';
    return decodePayload(this.#versions.slice(from), parseJson(state, 'The stored state'), 'The stored state', fix);
  }

  /** Keeps what `before` holds and this schema does not know, as newer code stores during a deploy. */
  async encode(value: unknown, before?: Stored): Promise<Stored> {
    const stateVersion = this.#current.schemaVersion;
    const state = await encodePayload(this.#current, value, 'saga.state', STATE_LIMIT);
    // What an upcast leaves out, it means to.
    if (before?.stateVersion !== stateVersion) return { state, stateVersion };
    // Read again, since the handler has changed its own copy.
    const read = JSON.stringify(await this.decode(before));
    if (read === before.state) return { state, stateVersion };
    const kept = keepUnknown(JSON.parse(before.state as string), JSON.parse(read), JSON.parse(state));
    const whole = { state: encodeJson(kept, 'saga.state', STATE_LIMIT.bytes, STATE_LIMIT.fix), stateVersion };
    // A field that changes what is read is known after all, as is one that the schema renames.
    const readBack = await this.decode(whole).then(JSON.stringify, () => undefined);
    return readBack === state ? whole : { state, stateVersion };
  }
}
