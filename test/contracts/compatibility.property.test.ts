import Ajv from 'ajv/dist/2020.js';
import { expect, it } from 'vitest';
import { compareSchemas } from '../../lib/contracts/compatibility.js';
import { FORMATS, nodesOf, randomSchemas } from './random-schemas.js';

const SEEDS = Number(process.env.CONTRACT_SEEDS ?? 1000);
const PAYLOADS = 60;

const ajv = new Ajv({ strict: false, meta: false, validateSchema: false, formats: FORMATS, code: { optimize: false } });

/** What a producer publishes: an object that says nothing of other fields has had them dropped. */
function asPublished(schema) {
  const copy = structuredClone(schema);
  for (const node of nodesOf(copy)) {
    if (node.properties && !node.patternProperties) node.additionalProperties ??= false;
  }
  return copy;
}

it('passes no change under which another validator reads a payload differently', () => {
  const seen = { refused: 0, passed: 0, added: 0, validPayloads: 0 };
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = randomSchemas(seed);
    const before = random.schema();
    const after = random.respell(random.edit(before));
    const { breaking, allowed } = compareSchemas(before, after);
    seen[breaking.length > 0 ? 'refused' : 'passed']++;
    if (breaking.length > 0) continue;

    const added = allowed.some((change) => change.endsWith('is new'));
    const [wasValid, isValid] = [ajv.compile(before), ajv.compile(after)];
    const mayBeStored = added ? ajv.compile(asPublished(before)) : () => true;
    const payloads = Array.from({ length: PAYLOADS }, (_, index) => random.payload(index % 2 ? before : after));
    const misread = payloads.filter((data) => (wasValid(data) ? mayBeStored(data) && !isValid(data) : isValid(data)));
    expect(misread, JSON.stringify({ seed, before, after })).toEqual([]);
    seen.added += Number(added);
    seen.validPayloads += payloads.filter((data) => wasValid(data)).length;
  }
  // Refusing everything, or judging by payloads that are never valid, must not pass.
  expect(Math.min(seen.refused, seen.passed)).toBeGreaterThan(SEEDS / 4);
  expect(seen.added).toBeGreaterThan(SEEDS / 100);
  expect(seen.validPayloads).toBeGreaterThan((seen.passed * PAYLOADS) / 4);
});

it('passes every other spelling of a schema', () => {
  for (let seed = 1; seed <= SEEDS / 2; seed++) {
    const random = randomSchemas(seed);
    const before = random.schema();
    const after = random.respell(random.respell(before));
    expect(compareSchemas(before, after), JSON.stringify({ seed, before, after })).toEqual({
      breaking: [],
      allowed: [],
    });
  }
});
