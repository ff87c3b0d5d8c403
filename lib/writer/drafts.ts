import { checkKeys, overLimit } from '../base/checks.js';
import { isoTime } from '../base/time.js';
import { type AggregateOptions, isEventDefinition, type NewEvent } from '../events/definition.js';
import { type Aggregate, type Envelope, type EventContext, FORMAT } from '../events/envelope.js';
import { checkAggregate, checkContext, checkName, checkWhole, invalid, parseTime } from '../events/fields.js';
import { LIMITS } from '../events/limits.js';
import { readMetadata } from '../events/metadata.js';
import { checkRedactable, encodePayload } from '../events/payload.js';
import { payloadRef } from '../transport/objects.js';

const CONTEXT_FIELDS = [
  'workflowId',
  'correlationId',
  'causationId',
  'hops',
  'sagaSteps',
  'operationId',
  'approvalRef',
  'artifacts',
  'trace',
];
const OPTIONS = ['eventId', 'aggregate', 'availableAt', 'metadata', ...CONTEXT_FIELDS];
const WIDEST_VERSIONS = { version: Number.MAX_SAFE_INTEGER, previousVersion: Number.MAX_SAFE_INTEGER };

/** A valid event whose every byte is fixed, but for its version. */
export interface Draft {
  /** The envelope without its `data` or versions. */
  readonly header: Envelope;
  readonly aggregate?: AggregateOptions;
  /** The payload's JSON, which goes to S3 if the header has a `dataRef`. */
  readonly payload: string;
}

export interface DraftContext {
  readonly now: number;
  /** What an event gets unless its own options say otherwise. */
  readonly inherited: EventContext;
  readonly payloadBucket?: string;
  readonly payloadThresholdBytes?: number;
}

function readAggregate(aggregate: AggregateOptions, scheduled: boolean, path: string): AggregateOptions {
  checkKeys(aggregate, ['type', 'id', 'version', 'allowGap'], path, 'INVALID_EVENT');
  const { type, id, version, allowGap } = aggregate;
  checkAggregate({ type, id }, path);
  if (version !== undefined && version !== 'next') checkWhole(version, `${path}.version`, 0);
  if (version !== undefined && scheduled) {
    throw invalid(`${path}.version`, 'cannot go with availableAt, since it would hold up later versions. Remove one.');
  }
  return { type, id, version, allowGap };
}

function readAvailableAt(value: Date | string, path: string): number {
  // By shape, since a Date may come from another realm. An invalid one gives null.
  return parseTime(typeof value === 'object' ? value?.toJSON?.() : value, path);
}

/** Copies only known members, and leaves out what is undefined so that it cannot hide what is inherited. */
function readContext(options: EventContext, path: string): EventContext {
  const given = Object.entries(options).filter(([name, value]) => CONTEXT_FIELDS.includes(name) && value !== undefined);
  const context: Record<string, unknown> = Object.fromEntries(given);
  checkContext(context, path);
  if (options.artifacts) context.artifacts = options.artifacts.map(({ uri, sha256 }) => ({ uri, sha256 }));
  if (options.trace) {
    const { traceparent, tracestate, xray } = options.trace;
    context.trace = { traceparent, tracestate, xray };
  }
  return context;
}

export async function draftEvent(event: NewEvent, path: string, context: DraftContext): Promise<Draft> {
  if (!isEventDefinition(event?.definition)) throw invalid(path, "must be the result of a definition's create().");
  const { definition, options, eventId } = event;
  checkKeys(options, OPTIONS, path, 'INVALID_EVENT');
  checkName(eventId, `${path}.eventId`, LIMITS.idBytes);
  const scheduled = options.availableAt !== undefined;
  const availableAt = scheduled ? readAvailableAt(options.availableAt, `${path}.availableAt`) : context.now;
  const aggregate =
    options.aggregate === undefined ? undefined : readAggregate(options.aggregate, scheduled, `${path}.aggregate`);

  let header: Envelope = {
    format: FORMAT,
    source: definition.source,
    eventId,
    eventType: definition.type,
    schemaVersion: definition.schemaVersion,
    occurredAt: isoTime(context.now),
    availableAt: scheduled ? isoTime(availableAt) : undefined,
    aggregate: aggregate && { type: aggregate.type, id: aggregate.id },
    ...context.inherited,
    // A loop that waits between its turns is a timer, and no runaway.
    ...(availableAt > context.now && context.inherited.hops !== undefined && { hops: 0, sagaSteps: undefined }),
    ...readContext(options, path),
    ...(options.metadata !== undefined && {
      metadata: readMetadata(options.metadata, `${path}.metadata`, context.inherited.metadata),
    }),
    ...(definition.personal && { personal: definition.personal }),
  };

  const { payloadBucket, payloadThresholdBytes = Infinity } = context;
  const tooLarge = 'Give the Outbox a payloadBucket, or send less.';
  const limit = payloadBucket
    ? { bytes: LIMITS.payloadBytes, fix: 'Store it yourself, and refer to it in artifacts.' }
    : { bytes: LIMITS.envelopeBytes, fix: tooLarge };
  const payload = await encodePayload(definition, event.data, `${path}.data`, limit);
  if (definition.personal) await checkRedactable(definition, payload, `${path}.data`);
  const bytes = Buffer.byteLength(payload);

  const widest =
    aggregate?.version === undefined ? header : { ...header, aggregate: { ...header.aggregate, ...WIDEST_VERSIONS } };
  const inlineBytes = Buffer.byteLength(JSON.stringify(widest)) + ',"data":'.length + bytes;
  if (payloadBucket && (bytes > payloadThresholdBytes || inlineBytes > LIMITS.envelopeBytes)) {
    header = { ...header, dataRef: payloadRef(payloadBucket, header, payload) };
  } else if (inlineBytes > LIMITS.envelopeBytes) {
    throw overLimit(path, inlineBytes, LIMITS.envelopeBytes, 'bytes with its envelope', tooLarge);
  }
  return { header, aggregate, payload };
}

/** The envelope as it is stored, and its header with the versions filled in. */
export function seal({ header, payload }: Draft, aggregate: Aggregate | undefined): { header: Envelope; json: string } {
  const sealed = aggregate ? { ...header, aggregate } : header;
  const json = JSON.stringify(sealed);
  // The payload is spliced in as the very text that was checked.
  return { header: sealed, json: header.dataRef ? json : `${json.slice(0, -1)},"data":${payload}}` };
}
