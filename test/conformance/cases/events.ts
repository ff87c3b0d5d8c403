import { eventPattern } from '../../../lib/events/routing.js';
import { entry } from '../../support/requests.js';
import { times } from '../../support/times.js';
import type { Engine } from '../support/engine.js';
import { type Case, drain, outcome } from './case.js';

const INVALID = 'ValidationException';
const ordering = { aggregate: 'order', mode: 'sequential', start: 'first' } as const;

/** The first two are the package's own, for an unordered subscription and for a sequential one. */
export const PATTERNS = {
  unordered: eventPattern({ types: { a: ['placed'], b: ['paid'] } }),
  sequential: eventPattern({ types: { c: ['placed'] }, ordering }),
  envelope: { source: ['envelope'] },
  prefix: { source: ['prefix'], detail: { v: [{ prefix: 'ab' }] } },
  numeric: { source: ['numeric'], detail: { v: [{ numeric: ['>', 0, '<=', 5] }] } },
  but: { source: ['but'], detail: { v: [{ 'anything-but': ['a', 'b'] }] } },
  exists: { source: ['exists'], detail: { v: [{ exists: true }] } },
  suffix: { source: ['suffix'], detail: { v: [{ suffix: '.png' }] } },
  folded: { source: ['folded'], detail: { v: [{ 'equals-ignore-case': 'Ab' }] } },
  wildcard: { source: ['wildcard'], detail: { v: [{ wildcard: 'a*?' }] } },
  cidr: { source: ['cidr'], detail: { v: [{ cidr: '10.0.0.0/24' }] } },
  transformed: { source: ['transformed'] },
  member: { source: ['member'], detail: { v: ['a', 1] } },
};
type RuleName = keyof typeof PATTERNS;

async function delivered(engine: Engine, rule: RuleName, Entries: object[]) {
  await engine.bus.putEvents({ Entries });
  return (await drain(engine, rule)).map((body) => JSON.parse(body));
}

/** Whether the rule takes each of the events. */
async function matches(engine: Engine, rule: RuleName, sent: [source: string, type: string, detail?: object][]) {
  const entries = sent.map(([Source, DetailType, detail], n) => entry({ ...detail, n }, { Source, DetailType }));
  const taken = (await delivered(engine, rule, entries)).map(({ detail }) => detail.n);
  return sent.map((_, n) => taken.includes(n));
}

function matchesValues(rule: RuleName, ...values: unknown[]) {
  const sent = values.map((v) => [rule, 'any', { v }]);
  return (engine: Engine) => matches(engine, rule, sent);
}

/** The count of failed entries and then each entry's outcome, or the call's own error. */
function publish({ bus }: Engine, ...Entries: object[]) {
  return bus.putEvents({ Entries }).then(
    (result) => [result.FailedEntryCount, ...result.Entries.map((each) => each.ErrorCode ?? (each.EventId && 'ok'))],
    (error) => error.name,
  );
}

function putMany({ bus }: Engine, count: number, bytes: number): Promise<string> {
  return outcome(bus.putEvents({ Entries: times(count, () => entry({ v: 'x'.repeat(bytes) })) }));
}

/** Ids are given by their length, and the Region by whether it is the engine's. */
const ENVELOPE = {
  version: '0',
  id: 36,
  'detail-type': 'placed',
  source: 'envelope',
  time: '2030-01-02T03:04:05Z',
  region: true,
  resources: [],
  detail: { text: 'é😀' },
};

export const events: Case[] = [
  {
    name: 'a queue gets the event in its envelope',
    async run(engine) {
      const more = { Source: 'envelope', Time: new Date('2030-01-02T03:04:05Z') };
      const [event] = await delivered(engine, 'envelope', [entry({ text: 'é😀' }, more)]);
      return { ...event, id: event.id?.length, account: event.account?.length, region: event.region === engine.region };
    },
    shows: { ...ENVELOPE, account: 12 },
    moto: { shows: ENVELOPE, settledBy: 'EventBridge reference, event metadata: it has the account' },
  },
  {
    name: "an unordered subscription's rule pairs each source with its own types",
    run: (engine) =>
      matches(engine, 'unordered', [
        ['a', 'placed'],
        ['b', 'paid'],
        ['a', 'paid'],
        ['A', 'placed'],
      ]),
    shows: [true, true, false, false],
  },
  {
    name: "a sequential subscription's rule also takes every versioned event of its aggregate",
    run: (engine) =>
      matches(engine, 'sequential', [
        ['c', 'placed'],
        ['c', 'other', { aggregate: { type: 'order', version: 2 } }],
        ['c', 'other', { aggregate: { type: 'order', version: 0 } }],
        ['c', 'other', { aggregate: { type: 'order' } }],
        ['c', 'other', { aggregate: { type: 'user', version: 2 } }],
        ['d', 'other', { aggregate: { type: 'order', version: 2 } }],
        ['c', 'other'],
      ]),
    shows: [true, true, true, false, false, false, false],
  },
  { name: 'a prefix minds case', run: matchesValues('prefix', 'abc', 'Abc', 'a'), shows: [true, false, false] },
  { name: 'a range minds its bounds', run: matchesValues('numeric', 0, 0.5, 5, 6), shows: [false, true, true, false] },
  { name: 'anything-but leaves out its list', run: matchesValues('but', 'a', 'c'), shows: [false, true] },
  { name: 'operators: a suffix', run: matchesValues('suffix', 'a.png', 'a.jpg'), shows: [true, false] },
  { name: 'operators: ignoring case', run: matchesValues('folded', 'aB', 'abc'), shows: [true, false] },
  { name: 'operators: only * is a wildcard', run: matchesValues('wildcard', 'ab?', 'abc'), shows: [true, false] },
  { name: 'operators: an address range', run: matchesValues('cidr', '10.0.0.9', '10.0.1.9'), shows: [true, false] },
  {
    name: 'an input transformer fills its template',
    async run(engine) {
      const messages = await delivered(engine, 'transformed', [
        entry({ order: { id: 'a' } }, { Source: 'transformed' }),
      ]);
      return messages.map(({ text, order }) => ({ text, order }));
    },
    shows: [{ text: 'order a', order: { id: 'a' } }],
  },
  {
    name: 'exists holds for a leaf only',
    run: matchesValues('exists', '', null, { a: 1 }, undefined),
    shows: [true, true, false, false],
  },
  {
    name: 'a value matches by type, or as a member of an array',
    run: matchesValues('member', 1, '1', ['z', 'a'], ['z']),
    shows: [true, false, true, false],
  },
  {
    name: 'bad entries fail one by one, and the call succeeds',
    run: (engine) => publish(engine, entry({}, { Detail: '{' }), entry(), entry({}, { Source: undefined })),
    shows: [2, 'MalformedDetail', 'ok', 'InvalidArgument'],
  },
  {
    name: 'a call in which no entry is complete fails as a whole',
    run: (engine) => publish(engine, entry({}, { Source: undefined }), entry({}, { Detail: undefined })),
    shows: INVALID,
    moto: {
      shows: [2, 'InvalidArgument', 'InvalidArgument'],
      settledBy: 'PutEventsRequestEntry says that the entire request fails, but names no error',
    },
  },
  {
    name: 'a detail must be an object',
    run: (engine) => publish(engine, entry([1])),
    shows: [1, 'MalformedDetail'],
    moto: { shows: [0, 'ok'], settledBy: 'PutEventsRequestEntry, Detail: a JSON object' },
  },
  {
    name: 'a call holds at most 10 entries',
    run: async (engine) => [await putMany(engine, 10, 1), await putMany(engine, 11, 1)],
    shows: ['ok', INVALID],
  },
  {
    name: 'a call holds less than 1 MB',
    run: async (engine) => [await putMany(engine, 3, 300_000), await putMany(engine, 4, 300_000)],
    shows: ['ok', INVALID],
    moto: { shows: ['ok', 'ok'], settledBy: 'PutEvents: the entries must total less than 1 MB' },
  },
  {
    name: 'a missing bus accepts events',
    run: (engine) => publish(engine, entry({}, { EventBusName: 'missing' })),
    shows: [0, 'ok'],
    moto: {
      shows: 'ResourceNotFoundException',
      settledBy: 'EventBridge guide, PutEvents: it answers 200 and drops the event',
    },
  },
  {
    name: 'a missing bus or rule cannot be described',
    run: async ({ bus }) => [
      await outcome(bus.describeEventBus({ Name: 'missing' })),
      await outcome(bus.describeRule({ Name: 'missing', EventBusName: 'bus' })),
    ],
    shows: ['ResourceNotFoundException', 'ResourceNotFoundException'],
  },
  {
    name: 'a disabled rule delivers nothing',
    async run(engine) {
      const rule = { Name: 'envelope', EventBusName: 'bus' };
      await engine.bus.disableRule(rule);
      const { State } = await engine.bus.describeRule(rule);
      const [taken] = await matches(engine, 'envelope', [['envelope', 'any']]);
      await engine.bus.enableRule(rule);
      return [State, taken];
    },
    shows: ['DISABLED', false],
    moto: { shows: ['DISABLED', true], settledBy: 'DisableRule: a disabled rule matches no events' },
  },
];
