import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/** A loopback server. `answer` gives `[status, body?, headers?]`, or nothing to cut the connection. */
export async function serve(answer) {
  const server = createServer(async (request, response) => {
    const [status, body = {}, headers] = answer(request, await text(request)) ?? [];
    if (status) response.writeHead(status, headers).end(JSON.stringify(body));
    else response.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    stop: () => server.close().closeAllConnections(),
  };
}

/** Keeps each request, and answers with the next of `answers`, or 200. */
export async function startReceiver() {
  const [requests, answers] = [[], []];
  const server = await serve(({ url, headers }, body) => {
    requests.push({ url, headers, body });
    return answers.length > 0 ? answers.shift() : [200];
  });
  return { ...server, requests, answers };
}

/**
 * PaymentIntents, with Stripe's rules for idempotency keys. Each entry of `faults` strikes the next request of its step:
 * `lost` does the work and cuts the answer, `cached500` does it and stores a 500, and `unsent` does nothing.
 */
export async function startStripe(apiKey) {
  const intents = [];
  const confirmations = [];
  const faults = { create: [], confirm: [] };
  const keys = new Map();

  function create(form) {
    if (form.customer === 'cus_deleted') return [400, { error: { code: 'resource_missing' } }];
    const intent = { id: `pi_${intents.length}`, status: 'requires_confirmation', client_secret: 'pi_secret', form };
    intents.push(intent);
    return [200, intent];
  }

  function confirm(intent) {
    if (intent.status !== 'requires_confirmation') return [400, { error: { code: 'payment_intent_unexpected_state' } }];
    confirmations.push(intent.id);
    const declined = intent.form.payment_method === 'pm_declined';
    intent.status = declined ? 'requires_payment_method' : 'succeeded';
    return declined ? [402, { error: { code: 'card_declined', payment_intent: intent } }] : [200, intent];
  }

  const server = await serve(({ method, url, headers }, body) => {
    if (headers.authorization !== `Bearer ${apiKey}`) return [401, { error: {} }];
    const intent = intents.find(({ id }) => id === url.split('/')[3]);
    if (method === 'GET') return [200, intent];
    const fault = faults[intent ? 'confirm' : 'create'].shift();
    if (fault === 'unsent') return undefined;
    const key = headers['idempotency-key'] ?? Symbol();
    if (!keys.has(key)) {
      const answer = intent ? confirm(intent) : create(Object.fromEntries(new URLSearchParams(body)));
      keys.set(key, { request: url + body, answer: fault === 'cached500' ? [500, {}] : structuredClone(answer) });
    }
    const { request, answer } = keys.get(key);
    if (request !== url + body) return [400, { error: { type: 'idempotency_error' } }];
    return fault === 'lost' ? undefined : answer;
  });
  return { ...server, intents, confirmations, faults, forgetKeys: () => keys.clear() };
}
