import type { Engine } from '../support/engine.js';
import { withoutPrefix } from '../support/names.js';
import { events } from './events.js';
import { items } from './items.js';
import { objects } from './objects.js';
import { parameters } from './parameters.js';
import { queues } from './queues.js';
import { topics } from './topics.js';
import { transactions } from './transactions.js';

const GROUPS = { items, transactions, events, queues, objects, topics, parameters };

/** Every case, in the order in which to run them. */
export const CASES = Object.entries(GROUPS).flatMap(([group, cases]) =>
  cases.map(({ run, name, ...expected }, index) => ({
    ...expected,
    name: `${group}: ${name}`,
    run: async (engine: Engine) => withoutPrefix(await run(engine, `${group}-${index}-`), engine.prefix),
  })),
);
