import type { StandardSchemaV1 } from '@standard-schema/spec';
import { OutboxError } from '../base/errors.js';
import { CLIENT, CLIENT_CONFIG, checkOptions, TEXT } from '../base/option-kinds.js';
import type { AwsClient, ClientConfig, Link } from '../base/requests.js';
import { createSystem, SECOND } from '../base/time.js';
import { SAGA_READER_VARIABLE, type SagaReaderSettings } from '../deployment/saga-readers.js';
import { CONSUMER_VARIABLE, readSettings } from '../deployment/settings.js';
import { checkName } from '../events/fields.js';
import { LIMITS } from '../events/limits.js';
import { isSaga, type Subscription, storedNameOf } from '../events/subscription.js';
import { createDynamoLink } from '../store/dynamo/table.js';
import { failedRead } from '../store/dynamo/transaction.js';
import { readSaga as readItem } from '../store/inbox/sagas.js';
import { StateCodec } from './state.js';

const READ_MS = 10 * SECOND;

/** Where `readSaga` reads. A function needs none of it after `consumer.grantReadSagas`. */
export interface ReadSagaOptions {
  /** The inbox's table. By default, the one that the construct named. */
  readonly inboxTableName?: string;
  /** Your own DynamoDB client. By default, one of the package's, which later calls share. */
  readonly client?: AwsClient;
  /** For the package's client. Calls that give the same object share one. */
  readonly clientConfig?: ClientConfig;
}

/** Where one saga stands. */
export interface SagaSnapshot<State = unknown> {
  /** `completed` by its own code, or `ended` by an operator. */
  readonly status: 'open' | 'completed' | 'ended';
  /** In the definition's current version. Nothing once it is erased. */
  readonly state: State | undefined;
}

const FROM_ENVIRONMENT = {};
const links = /* @__PURE__ */ new WeakMap<object, Link>();

function linkFor({ client, clientConfig }: ReadSagaOptions): Link {
  const identity = client ?? clientConfig ?? FROM_ENVIRONMENT;
  const link = links.get(identity) ?? createDynamoLink({ client, clientConfig }, createSystem());
  links.set(identity, link);
  return link;
}

/** The saga's own function needs no grant. */
function deployedTable(subscription: string): string {
  const entries = [SAGA_READER_VARIABLE, CONSUMER_VARIABLE]
    .flatMap((variable) => readSettings<SagaReaderSettings[]>(variable) ?? [])
    .filter((entry) => entry.subscription === subscription);
  const [table, other] = new Set(entries.map(({ inboxTableName }) => inboxTableName));
  if (table && !other) return table;
  const problem = table
    ? `${subscription} is in more than one inbox. Pass { inboxTableName }.`
    : `no inbox is known for ${subscription}. Call its Consumer's grantReadSagas with this function, or pass { inboxTableName }.`;
  throw new OutboxError('INVALID_CONFIG', `readSaga: ${problem}`);
}

/**
 * Reads one saga's status and state, as of its last committed step. Nothing if it has not started, or is over and has
 * expired.
 *
 * @param definition - A result of `defineSaga`.
 * @param key - What its `key` gives for the saga's events.
 * @throws `UNKNOWN_VERSION` if the state is of a version that this definition lacks.
 *
 * @example
 * ```ts
 * import { readSaga, type SagaDefinition } from 'dynamodb-outbox';
 *
 * declare const checkout: SagaDefinition; // from defineSaga
 *
 * export async function isOpen(orderId: string): Promise<boolean> {
 *   return (await readSaga(checkout, orderId))?.status === 'open';
 * }
 * ```
 */
export async function readSaga<State extends StandardSchemaV1>(
  definition: Pick<Subscription, 'name' | 'storedAs'> & { readonly state: State },
  key: string,
  options: ReadSagaOptions = {},
): Promise<SagaSnapshot<StandardSchemaV1.InferOutput<State>> | undefined> {
  const given = definition as unknown as Subscription;
  if (!isSaga(given)) {
    throw new OutboxError('INVALID_ARGUMENT', "readSaga takes the result of defineSaga, and then a saga's key.");
  }
  checkName(key, "readSaga's key", LIMITS.idBytes);
  checkOptions(
    options,
    { inboxTableName: TEXT, client: CLIENT, clientConfig: CLIENT_CONFIG },
    'readSaga',
    'INVALID_ARGUMENT',
  );
  const subscription = storedNameOf(given);
  const name = options.inboxTableName ?? deployedTable(subscription);
  const link = linkFor(options);
  const deadline = { at: link.system.now() + READ_MS };
  const saga = await readItem({ name, subscription, link, deadline }, key).catch(failedRead);
  if (!saga) return undefined;
  const codec = new StateCodec(definition.name, definition.state);
  return { status: saga.status, state: saga.state === undefined ? undefined : await codec.decode(saga) };
}
