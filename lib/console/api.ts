import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { isRecord } from '../base/checks.js';
import type { Operator } from '../operator/index.js';
import { Refusal } from './faults.js';
import { isChange, Jobs, mayChange } from './jobs.js';
import { type About, CHANGES, INSPECTIONS, type Job, type JobRequest, type Overview, READS } from './protocol.js';
import { StatusFeed } from './status-feed.js';

/** Room for an effect's result of 64 KB, or for a thousand long ids. */
const MAX_BODY_BYTES = 512 * 1024;
const JOB_NAMES: readonly unknown[] = [...INSPECTIONS, ...CHANGES, 'deadLetters'];

export interface ApiOptions {
  /** Asked each time, since outbox dev redeploys the stacks under a running console. */
  operator(): Operator;
  readonly allowChanges: boolean;
  readonly local: boolean;
  /** The operator's time, which the embedded runtime can move. */
  readonly now: () => number;
  /** Called when a change starts, and when it ends. */
  readonly onChange?: (job: Job) => void;
}

const badRequest = (message: string): Refusal => new Refusal(400, 'BAD_REQUEST', message);

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw badRequest('The request does not hold JSON.');
  }
}

function jobRequestOf(body: unknown): JobRequest {
  const { operation, options, title, countedBy } = isRecord(body) ? body : ({} as Record<string, unknown>);
  if (!JOB_NAMES.includes(operation) || !isRecord(options)) {
    throw badRequest(`Give options, an object, and an operation among ${JOB_NAMES.join(', ')}.`);
  }
  return {
    operation: operation as JobRequest['operation'],
    options,
    title: typeof title === 'string' ? title : undefined,
    countedBy: countedBy === undefined ? undefined : String(countedBy),
  };
}

/** The routes under /api, and a way to end what they have started. */
export function createApi({ operator, allowChanges, local, now, onChange }: ApiOptions) {
  const feed = new StatusFeed(operator, now);
  const jobs = new Jobs(operator, now, (job) => {
    if (!isChange(job)) return;
    feed.expire();
    onChange?.(job);
  });
  const tooLarge = (): never => {
    throw new Refusal(413, 'TOO_LARGE', `A request may have at most ${MAX_BODY_BYTES / 1024} KB.`);
  };
  const routes = new Hono()
    .use(bodyLimit({ maxSize: MAX_BODY_BYTES, onError: tooLarge }))
    .use(async (context, next) => {
      await next();
      // Ages are measured against the operator's clock, and not the browser's.
      context.header('x-now', String(now()));
    })
    .get('/about', async (context) => {
      return context.json({ topology: await operator().topology(), allowChanges, local } satisfies About);
    })
    .get('/overview', async (context) => {
      if (context.req.query('fresh') !== undefined) feed.expire();
      return context.json({ ...(await feed.read()), running: jobs.changesRunning() } satisfies Overview);
    })
    .get('/read/:name', async (context) => {
      const name = READS.find((each) => each === context.req.param('name'));
      const args = parseJson(context.req.query('args') ?? '[]');
      if (!name || !Array.isArray(args)) throw badRequest(`Give args, a list, to one of ${READS.join(', ')}.`);
      return context.json(await (operator()[name] as (...args: unknown[]) => Promise<object>)(...args));
    })
    .post('/jobs', async (context) => {
      const request = jobRequestOf(parseJson(await context.req.text()));
      if (mayChange(request) && !allowChanges) {
        throw new Refusal(403, 'READ_ONLY', 'This console is read-only. Start it again with --allow-changes.');
      }
      return context.json(jobs.start(request), 202);
    })
    .get('/jobs/:id', (context) => context.json(jobs.find(context.req.param('id'))))
    .post('/jobs/:id/stop', (context) => context.json(jobs.stop(context.req.param('id'))))
    .all('*', () => {
      throw new Refusal(404, 'NO_SUCH_ROUTE', 'The console has no such route.');
    });
  return { routes, stop: () => jobs.stopAll() };
}
