// One set of requests on two independent readings of AWS's APIs. A difference fails until a case settles it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { events } from './cases/events.js';
import { items } from './cases/items.js';
import { objects } from './cases/objects.js';
import { parameters } from './cases/parameters.js';
import { queues } from './cases/queues.js';
import { casesApp } from './cases/stack.js';
import { topics } from './cases/topics.js';
import { transactions } from './cases/transactions.js';
import { type Engine, startEmbeddedEngine, startMotoEngine } from './support/engines.js';

const home = mkdtempSync(join(tmpdir(), 'outbox-conformance-'));
let embedded: Engine;
let moto: Engine;

beforeAll(async () => {
  const app = casesApp(join(home, 'cdk.out'));
  embedded = await startEmbeddedEngine(app);
  moto = await startMotoEngine(app, home);
});

afterAll(async () => {
  await embedded?.stop();
  moto?.stop();
  rmSync(home, { recursive: true, force: true });
});

describe.each(Object.entries({ items, transactions, events, queues, objects, topics, parameters }))(
  '%s',
  (group, cases) => {
    for (const [index, each] of cases.entries()) {
      it(each.moto ? `${each.name} (moto differs)` : each.name, async () => {
        const id = `${group}-${index}-`;
        expect({ embedded: await each.run(embedded, id), moto: await each.run(moto, id) }).toEqual({
          embedded: each.shows,
          moto: (each.moto ?? each).shows,
        });
      });
    }
  },
);
