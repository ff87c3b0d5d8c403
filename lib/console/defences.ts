import { timingSafeEqual } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';
import { sha256 } from '../base/hash.js';
import { Refusal } from './faults.js';

// Any web page can send requests to a loopback port, and by DNS rebinding can read the answers.

const HEADERS = {
  'content-security-policy': "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
  'cross-origin-opener-policy': 'same-origin',
};

export const protectiveHeaders: MiddlewareHandler = async (context, next) => {
  await next();
  for (const [name, value] of Object.entries(HEADERS)) context.header(name, value);
};

/** A page that has pointed its own name at 127.0.0.1 still sends that name. */
export function ownHostOnly(port: () => number): MiddlewareHandler {
  return async ({ req }, next) => {
    // Through URL, since a browser leaves out port 80.
    const hosts = ['127.0.0.1', 'localhost'].map((name) => new URL(`http://${name}:${port()}`).host);
    if (!hosts.includes(req.header('host') ?? '')) {
      throw new Refusal(403, 'WRONG_HOST', `The console answers only as ${hosts.join(' or ')}.`);
    }
    await next();
  };
}

/** The token comes in a header and not a cookie, since every port of a host gets its cookies. */
export function tokenRequired(token: string): MiddlewareHandler {
  const digestOf = (text: string): Buffer => Buffer.from(sha256(text));
  const expected = digestOf(`Bearer ${token}`);
  return async ({ req }, next) => {
    if (!timingSafeEqual(digestOf(req.header('authorization') ?? ''), expected)) {
      throw new Refusal(401, 'BAD_TOKEN', 'Open the whole address that the command printed. Each run has a new one.');
    }
    await next();
  };
}

export const ownPageOnly: MiddlewareHandler = async ({ req }, next) => {
  const origin = req.header('origin');
  // A browser leaves the origin out of its own page's reads, and of nothing else.
  if (origin === undefined ? req.method !== 'GET' : origin !== `http://${req.header('host')}`) {
    throw new Refusal(403, 'WRONG_ORIGIN', "Only the console's own page may send this.");
  }
  if (req.method !== 'GET' && !/^application\/json\s*(;|$)/i.test(req.header('content-type') ?? '')) {
    throw new Refusal(415, 'NOT_JSON', 'Send the body as application/json.');
  }
  await next();
};
