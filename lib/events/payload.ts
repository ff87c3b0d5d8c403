import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isRecord } from '../base/checks.js';
import { errorName, safeName } from '../base/errors.js';
import type { EventDefinition } from './definition.js';
import { withoutFields } from './erased.js';
import { isQuotedNumber } from './exact.js';
import { invalid } from './fields.js';
import { checkArrivesEqual, checkDense, checkJson, encodeJson, formatPath } from './json.js';
import { LIMITS } from './limits.js';
import { snapshot } from './snapshot.js';

const WIDE_NUMBER = 'A number that JavaScript would round arrives as a string, which z.coerce.string() takes. ';

/** One version of a schema: an event's, or a saga's state's. */
export interface Versioned extends Pick<EventDefinition, 'type' | 'schemaVersion' | 'schema'> {
  readonly previous?: { upcast(old: never): unknown };
}

/** Names the rule that was broken. A validator's own message is never used, since many quote the value. */
function ruleOf(issue: StandardSchemaV1.Issue): string {
  const { code, type, expected } = issue as { code?: unknown; type?: unknown; expected?: unknown };
  const wanted = safeName(expected, '');
  return wanted ? `expected ${wanted}` : safeName(code ?? type, 'invalid');
}

async function validate(definition: Versioned, value: unknown, path: string, fix: string): Promise<unknown> {
  let result: StandardSchemaV1.Result<unknown>;
  try {
    result = await definition.schema['~standard'].validate(value);
  } catch (cause) {
    // A recursive schema overflows the stack on a cycle or on deep nesting, and this finds the place.
    checkJson(value, path, LIMITS.payloadBytes, 'Send less.');
    throw invalid(path, `made the schema of ${definition.type} throw ${errorName(cause)}. ${fix}`, cause);
  }
  if (!result.issues) return result.value;
  const [issue = { message: '' }] = result.issues;
  const steps = (issue.path ?? []).map((step) => (typeof step === 'object' ? step.key : step));
  const others = result.issues.length > 1 ? `, and ${result.issues.length - 1} more` : '';
  const contract = `${definition.type}@${definition.schemaVersion}`;
  const why = isQuotedNumber(steps.reduce((parent: unknown, step) => Object(parent)[step], value)) ? WIDE_NUMBER : '';
  throw invalid(formatPath(path, steps), `breaks the schema of ${contract} (${ruleOf(issue)}${others}). ${why}${fix}`);
}

/** The JSON of the schema's output, once it is certain that a consumer will read the same value from it. */
export async function encodePayload(
  definition: Versioned,
  data: unknown,
  path: string,
  limit: { readonly bytes: number; readonly fix: string },
): Promise<string> {
  checkDense(data, path);
  const output = await validate(definition, data, path, 'Correct the value.');
  const json = encodeJson(output, path, limit.bytes, limit.fix);
  const fix = 'It did so once read back from JSON, as a consumer would: the schema must accept its own output as JSON.';
  checkArrivesEqual(output, await validate(definition, JSON.parse(json), path, fix), path);
  return json;
}

/** An erasure could otherwise leave an event that no consumer can read, or miss a field. `json` is its payload. */
export async function checkRedactable(definition: EventDefinition, json: string, path: string): Promise<void> {
  const { personal = [] } = definition;
  const data: unknown = JSON.parse(json);
  if (!isRecord(data)) throw invalid(path, 'must be an object, since its definition lists personal fields.');
  for (const name of personal) {
    const [parent = ''] = name.split(/[.[]/);
    if (Object.hasOwn(data, name) || !Object.hasOwn(data, parent)) continue;
    throw invalid(path, `has no top-level field ${name}, and personal reaches no deeper. List ${parent} instead.`);
  }
  const fix = 'It did so without its personal fields, as it would be after an erasure. Make them optional.';
  await validate(definition, withoutFields(data, personal), path, fix);
}

/** Validates `data` as the first of `versions`, then upcasts it through the others, validating it at each. */
export async function decodePayload(
  versions: readonly Versioned[],
  data: unknown,
  path = 'data',
  firstFix = 'Correct the schema or discard the event.',
): Promise<unknown> {
  let value = data;
  for (const [index, definition] of versions.entries()) {
    const fix = index === 0 ? firstFix : 'Correct the upcast.';
    try {
      if (index > 0) value = await definition.previous?.upcast(value as never);
    } catch (cause) {
      const contract = `${definition.type}@${definition.schemaVersion}`;
      throw invalid(path, `made the upcast to ${contract} throw ${errorName(cause)}. ${fix}`, cause);
    }
    // A copy, since a default or an upcast may give every reader the same object, and a handler may change it.
    value = snapshot(await validate(definition, value, path, fix));
  }
  return value;
}
