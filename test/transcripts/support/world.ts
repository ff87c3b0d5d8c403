import { Metrics } from '@aws-lambda-powertools/metrics';
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';
import { expect, test, vi } from 'vitest';
import { createDynamoEngine } from '../../../lib/local/dynamodb/engine.js';
import { ServiceError } from '../../../lib/local/wire.js';
import { AGGREGATE_INDEX, ATTENTION_INDEX, OPEN_INDEX, WORKFLOW_INDEX } from '../../../lib/store/dynamo/schema.js';
import '../../../lib/transport/bucket-client.js';
import '../../../lib/transport/s3-client.js';
import { tableDefinition } from '../../support/tables.js';
import { abridge, duration, print, printResult, T } from './print.js';
import { createObjects, createQueues, createWiring } from './services.js';

const OUTBOX_INDEXES = [OPEN_INDEX, WORKFLOW_INDEX, AGGREGATE_INDEX];
const TABLES = {
  outbox: OUTBOX_INDEXES,
  outbox2: OUTBOX_INDEXES,
  inbox: [ATTENTION_INDEX],
  inbox2: [ATTENTION_INDEX],
  domain: [],
};

/** Gives an error a stack that no edit changes. */
export function placed(error) {
  const frames = [1, 2, 3, 4].map((line) => `\n    at f${line} (/app/index.js:${line}:1)`);
  return Object.assign(error, { stack: `${error.name}: ${error.message}${frames.join('')}` });
}

/** An error as an SDK client throws it. */
export const awsError = (name, status = 400, fields = {}) =>
  placed(Object.assign(new Error(`${name} happened.`), { name, $metadata: { httpStatusCode: status }, ...fields }));

const plain = (item) => item && unmarshall(item, { wrapNumbers: Number });

function describeChange({ tableName, keys, oldItem, newItem }) {
  const [before, after] = [oldItem, newItem].map(plain);
  const place = `${tableName} ${print(keys.pk.S)}`;
  if (!after) return `delete ${place}`;
  const { pk, ...changed } = Object.fromEntries(
    Object.entries(after).filter(([name, value]) => print(value) !== print(before?.[name])),
  );
  const removed = Object.keys(before ?? {}).filter((name) => !(name in after));
  return `${before ? 'change' : 'create'} ${place} ${print(changed)}${removed.length > 0 ? ` without ${removed.sort().join(', ')}` : ''}`;
}

/**
 * The embedded runtime's DynamoDB engine and stand-ins for the other services, with no sockets and no real time, so
 * that a test gives the same transcript on every run.
 */
function createWorld() {
  let now = T;
  let tokens = 0;
  let slept = 0;
  let effects: string[] = [];
  let requests: Record<string, number> = {};
  const transcript: string[] = [];
  const timers = new Set<{ at: number; callback(): void }>();
  const interceptions = new Set<{ action: string; where: RegExp; times: number; answer }>();

  const note = (what, ...values) => void effects.push([what, ...values.filter(Boolean).map(print)].join(' '));
  function pass(milliseconds) {
    now += milliseconds;
    for (const timer of timers) if (timer.at <= now && timers.delete(timer)) timer.callback();
  }
  const clock = {
    now: () => now,
    async sleep(milliseconds) {
      const until = now + milliseconds;
      // Whatever else is under way gets as far as it can first.
      await new Promise(setImmediate);
      slept += Math.max(0, until - now);
      pass(Math.max(0, until - now));
    },
    setTimer(callback, milliseconds) {
      const timer = { at: now + milliseconds, callback };
      timers.add(timer);
      if (milliseconds <= 0) setImmediate(pass, 0);
      return () => void timers.delete(timer);
    },
    random: () => 0.5,
    token: () => `t${++tokens}`,
  };

  const engine = createDynamoEngine({ now: clock.now });
  for (const [name, indexes] of Object.entries(TABLES))
    engine.defineTable(tableDefinition(name, indexes), 'expiresAt')();
  engine.onChange((change) => note(describeChange(change)));
  const [queues, objects, wiring] = [createQueues(clock.now, note), createObjects(clock.now, note), createWiring(note)];
  const actions = { ...queues.actions, ...objects.actions, ...wiring.actions };

  async function serve(action, input) {
    try {
      return (
        (await (actions[action] ? actions[action](input) : engine.call(action, JSON.parse(JSON.stringify(input))))) ??
        {}
      );
    } catch (error) {
      throw error instanceof ServiceError
        ? awsError(error.name, error.status, { message: error.message, ...error.fields })
        : error;
    }
  }

  async function send({ constructor: { name }, input }) {
    const action = name.replace(/Command$/, '');
    requests[action] = (requests[action] ?? 0) + 1;
    for (const each of interceptions) {
      if (each.action !== action || !each.where.test(JSON.stringify(input))) continue;
      if (--each.times === 0) interceptions.delete(each);
      return each.answer(() => serve(action, input), input);
    }
    return serve(action, input);
  }

  /** Answers the next requests that match in the service's place. `answer` can still have the service take them. */
  function intercept(action, answer, { where = /./, times = 1 } = {}) {
    interceptions.add({ action, where, times, answer });
  }

  /** Makes a change that is the test's own, and so stays out of the transcript. */
  function quietly(change) {
    const { length } = effects;
    change();
    effects.length = length;
  }

  const get = async (TableName, pk) =>
    plain((await engine.call('GetItem', { TableName, Key: { pk: { S: pk } } })).Item);
  const log = (level) => (message, fields) => note(`${level} '${message}'`, fields);
  const metrics = (dimensions, values) => note('metrics', dimensions, values);

  return {
    ...wiring,
    queues,
    objects,
    clock,
    pass,
    /** For work that never ends, while this much time passes. */
    stall: (milliseconds) => clock.sleep(milliseconds).then(() => new Promise(() => {})),
    /** Cancels the next transactions that match, with a code for each action. */
    cancel: (codes, { times = 1, where = /./ } = {}) =>
      intercept(
        'TransactWriteItems',
        (_, { TransactItems }) => {
          const CancellationReasons = TransactItems.map((_, at) =>
            typeof codes[at] === 'object' ? codes[at] : { Code: codes[at] ?? 'None' },
          );
          return Promise.reject(awsError('TransactionCanceledException', 400, { CancellationReasons }));
        },
        { times, where },
      ),
    note,
    get,
    intercept,
    metrics,
    client: { send },
    logger: { debug: log('debug'), warn: log('warn'), error: log('error') },
    context: (remainingMs = 20_000, end = now + remainingMs) => ({ getRemainingTimeInMillis: () => end - now }),
    put: (TableName, item) =>
      quietly(() => engine.call('PutItem', { TableName, Item: marshall(item, { removeUndefinedValues: true }) })),
    remove: (TableName, pk) => quietly(() => engine.call('DeleteItem', { TableName, Key: { pk: { S: pk } } })),
    /** By default, for the rest of the step. */
    fail: (action, name, { status = 400, times = Infinity, where = /./, fields = {} } = {}) =>
      intercept(action, () => Promise.reject(awsError(name, status, fields)), { where, times }),
    /** Runs `change` just before the next request that matches. */
    before: (action, change, where = /./) =>
      intercept(
        action,
        async (answer) => {
          await change();
          return answer();
        },
        { where },
      ),
    /** The next request that matches takes effect, and its answer is lost. */
    lose: (action, where = /./) =>
      intercept(action, (answer) => answer().then(() => Promise.reject(awsError('InternalFailure', 500))), { where }),

    /** Adds to the transcript what `run` changes, logs, asks of AWS and returns or throws. Interceptions end with it. */
    async step(title, run) {
      [effects, requests, slept] = [[], {}, 0];
      let result: unknown;
      let ending: string[];
      const entries = [];
      try {
        result = await run();
        if (result?.[Symbol.asyncIterator]) {
          for await (const entry of result as AsyncIterable<unknown>) entries.push(entry);
          result = entries;
        }
        ending = result === undefined ? [] : printResult(result);
      } catch (error) {
        ending = [...entries.map((entry) => `- ${print(entry)}`), `throws ${print(error)}`];
      }
      const counts = Object.keys(requests)
        .sort()
        .map((action) => `${requests[action]} ${action}`);
      const cost = [...counts, ...(slept > 0 ? [`slept ${duration(slept)}`] : [])].join(', ');
      const heading = cost ? `${title} [${cost}]` : title;
      const lines = abridge([...effects, ...ending]);
      transcript.push(
        ...(lines.length === 1 ? [`${heading} ${lines[0]}`] : [heading, ...lines.map((line) => `  ${line}`)]),
      );
      interceptions.clear();
      return result;
    },
    text: () => `\n${transcript.join('\n')}\n`,
  };
}

/** Powertools writes a consumer's metrics itself, so they are taken from there. */
function watchMetrics(world) {
  let values = {};
  vi.spyOn(Metrics.prototype, 'addMetric').mockImplementation(function (name, _unit, value) {
    values[name] = name in values ? [values[name], value].flat() : value;
    return this;
  });
  vi.spyOn(Metrics.prototype, 'hasStoredMetrics').mockImplementation(() => {
    world.note('metrics', values);
    values = {};
    return false;
  });
}

/** A test whose steps are compared with the transcript that is stored beside it. */
export function transcript(name, run) {
  test(name, async () => {
    const world = createWorld();
    watchMetrics(world);
    try {
      await run(world);
    } finally {
      vi.restoreAllMocks();
      vi.unstubAllEnvs();
    }
    expect(world.text()).toMatchSnapshot();
  });
}
