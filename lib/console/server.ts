import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { errorName, OutboxError } from '../base/errors.js';
import { type ApiOptions, createApi } from './api.js';
import { ownHostOnly, ownPageOnly, protectiveHeaders, tokenRequired } from './defences.js';
import { faultOf, statusOf } from './faults.js';

/** Every other path is a view, which the page draws from its address. */
const FILES = [
  ['/app.js', 'app.js', 'text/javascript; charset=utf-8'],
  ['/app.css', 'app.css', 'text/css; charset=utf-8'],
  ['/inter.woff2', 'inter.woff2', 'font/woff2'],
  ['/icon.svg', 'icon.svg', 'image/svg+xml'],
  ['*', 'index.html', 'text/html; charset=utf-8'],
] as const;

export interface ConsoleOptions extends ApiOptions {
  /** By default, any free one. */
  readonly port?: number;
}

export interface RunningConsole {
  /** It holds the token, in the fragment, which a browser sends to no server. */
  readonly url: string;
  /** Completes the changes in progress, and closes the port. */
  stop(): Promise<void>;
}

function pageRoutes(): Hono {
  const folder = join(dirname(require.resolve('dynamodb-outbox/package.json')), 'dist', 'lib', 'console', 'page');
  const routes = new Hono();
  for (const [path, name, type] of FILES) {
    const content = readFileSync(join(folder, name));
    routes.get(path, (context) => context.body(content, 200, { 'content-type': type }));
  }
  return routes;
}

/** Serves the console on 127.0.0.1. The operator's credentials stay in this process. */
export async function startConsole({ port: wanted = 0, ...options }: ConsoleOptions): Promise<RunningConsole> {
  const token = randomBytes(24).toString('base64url');
  const api = createApi(options);
  let port = wanted;
  const app = new Hono()
    .use(protectiveHeaders)
    .use(ownHostOnly(() => port))
    .use('/api/*', tokenRequired(token), ownPageOnly)
    .route('/api', api.routes)
    .route('/', pageRoutes())
    .onError((error, context) => context.json({ fault: faultOf(error) }, statusOf(error)));
  // Under outbox dev this process also runs the runtime, whose Request and Response must stay Node's own.
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  try {
    await once(server.listen(wanted, '127.0.0.1'), 'listening');
  } catch (cause) {
    const message = `The console cannot listen on port ${wanted} (${errorName(cause)}). Choose another port.`;
    throw new OutboxError('INVALID_ARGUMENT', message, { cause });
  }
  port = (server.address() as AddressInfo).port;
  return {
    url: `http://127.0.0.1:${port}/#token=${token}`,
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await Promise.all([closed, api.stop()]);
    },
  };
}
