import { statSync } from 'node:fs';
import { isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { sha256 } from '../base/hash.js';
import { isExternal } from '../events/arrivals.js';
import { type EventDefinition, lineage } from '../events/definition.js';
import { isSaga, type Subscription } from '../events/subscription.js';
import { messageOf } from './asyncapi-messages.js';
import { type Contracts, contractName } from './definitions.js';
import { readJson, writeJson } from './files.js';
import { jsonSchemaOf, MARKED, type Schema } from './json-schema.js';
import { type ContractsReport, problemOf } from './report.js';

/** Marks a document that may be written over. */
const GENERATOR = { 'x-generator': 'dynamodb-outbox' };

/** AsyncAPI allows few characters in a key. A hash tells apart the names that lose some, whatever else is defined. */
function keyOf(...parts: readonly string[]): string {
  const plain = parts.every((part) => /^[A-Za-z0-9.-]+$/.test(part));
  const key = parts.map((part) => part.replace(/[^\w.-]+/g, '-')).join('_');
  return plain ? key : `${key}_${sha256(JSON.stringify(parts)).slice(0, 6)}`;
}

const channelKey = ({ source, type }: EventDefinition): string => keyOf(source, type);
const messageKey = (definition: EventDefinition): string => `${channelKey(definition)}_v${definition.schemaVersion}`;

function byChannel(definitions: readonly EventDefinition[]): [key: string, versions: EventDefinition[]][] {
  const channels = new Map<string, EventDefinition[]>();
  for (const definition of new Set(definitions)) {
    channels.set(channelKey(definition), [...(channels.get(channelKey(definition)) ?? []), definition]);
  }
  for (const versions of channels.values()) versions.sort((a, b) => a.schemaVersion - b.schemaVersion);
  return [...channels].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** In draft 7, which AsyncAPI's schemas extend, and with its references pointing into the document. */
function dataSchema(definition: EventDefinition, warnings: string[]): Schema {
  const described = jsonSchemaOf(definition, 'draft-07');
  if ('why' in described) {
    warnings.push(`The AsyncAPI document lets ${contractName(definition)} have any payload: ${described.why}.`);
    return { description: 'Its schema has no JSON Schema form.' };
  }
  const { $schema: _dialect, [MARKED]: _marked, ...schema } = described.schema;
  const place = `#/components/schemas/${messageKey(definition)}`;
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    key === '$ref' && typeof value === 'string' ? value.replace(/^#/, place) : value,
  );
}

function channelOf(versions: readonly EventDefinition[]): object {
  const { source, type } = versions[0] as EventDefinition;
  const messages = versions.map((each) => [
    `v${each.schemaVersion}`,
    { $ref: `#/components/messages/${messageKey(each)}` },
  ]);
  // AsyncAPI takes braces for a parameter, and refuses a query or a fragment.
  const address = `${source}/${type}`.replace(/[{}?#%]/g, encodeURIComponent);
  return { address, title: type, messages: Object.fromEntries(messages) };
}

function operationOf(
  action: 'send' | 'receive',
  by: string,
  key: string,
  versions: readonly EventDefinition[],
): object {
  return {
    action,
    title: `${by} ${action}s ${versions[0]?.type}`,
    tags: [{ name: by }],
    channel: { $ref: `#/channels/${key}` },
    messages: versions.map(({ schemaVersion }) => ({ $ref: `#/channels/${key}/messages/v${schemaVersion}` })),
  };
}

function receiving(subscription: Subscription): [string, object][] {
  const { name, events, storedAs, ordering, where } = subscription;
  const about = { name, storedAs, ordering, where, saga: isSaga(subscription) || undefined };
  return byChannel(events.flatMap(lineage)).map(([key, versions]) => [
    `${keyOf(name)}_receives_${key}`,
    { ...operationOf('receive', name, key, versions), 'x-subscription': about },
  ]);
}

function documentOf({ definitions, exported, subscriptions }: Contracts, warnings: string[]): object {
  const channels = byChannel(definitions);
  const versions = channels.flatMap(([, each]) => each);
  const sending = byChannel(exported.filter((definition) => !isExternal(definition))).map(([key, sent]) => [
    `sends_${key}`,
    operationOf('send', sent[0]?.source as string, key, sent),
  ]);
  const each = (make: (definition: EventDefinition) => object): object =>
    Object.fromEntries(versions.map((definition) => [messageKey(definition), make(definition)]));
  return {
    defaultContentType: 'application/json',
    channels: Object.fromEntries(channels.map(([key, listed]) => [key, channelOf(listed)])),
    operations: Object.fromEntries([...sending, ...subscriptions.flatMap(receiving)]),
    components: {
      messages: each((definition) => messageOf(definition, { $ref: `#/components/schemas/${messageKey(definition)}` })),
      schemas: each((definition) => dataSchema(definition, warnings)),
    },
  };
}

/** What a user may have added to the last export. */
function keptFrom(path: string): { info?: unknown; servers?: unknown } {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) return {};
  const fix = 'Name another file, or delete it.';
  const earlier = found.isFile() ? readJson(path, fix) : {};
  if (earlier['x-generator'] === GENERATOR['x-generator']) return { info: earlier.info, servers: earlier.servers };
  throw new OutboxError('INVALID_ARGUMENT', `${path} was not written by this command, and would be lost. ${fix}`);
}

/** Writes an AsyncAPI 3 document of the module, unless `report` shows that its contracts were refused. */
export function exportAsyncApi(contracts: Contracts, path: string, report: ContractsReport): void {
  if (report.problems.length > 0) {
    report.warnings.push(`${path} was not written, since the export failed.`);
    return;
  }
  try {
    const { info, servers } = keptFrom(path);
    const title = [...new Set(contracts.definitions.map(({ source }) => source))].sort().join(', ');
    const head = {
      asyncapi: '3.0.0',
      ...GENERATOR,
      info: isRecord(info) ? info : { title, version: '1.0.0' },
      servers,
    };
    writeJson(path, { ...head, ...documentOf(contracts, report.warnings) });
    report.files.push(path);
  } catch (error) {
    report.problems.push(problemOf(error));
  }
}
