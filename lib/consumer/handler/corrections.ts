import { isRecord } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import {
  CORRECTION_NAME_RULE,
  correctionOf,
  isCorrectionName,
  type KnownCorrections,
} from '../../events/correction.js';
import type { EventDefinition } from '../../events/definition.js';
import type { Subscription } from '../../events/subscription.js';
import { createRouter, type Handlers, handlerKey, type Router } from './handlers.js';

/** By name, handlers for some of a subscription's types. */
export type Corrections<Definition extends EventDefinition = EventDefinition> = Readonly<
  Record<string, Partial<Handlers<Definition>>>
>;

type Given = Readonly<Record<string, object>>;

function routerOf(subscription: Subscription, name: string, handlers: unknown): Router {
  if (!isCorrectionName(name)) {
    throw new OutboxError('INVALID_CONFIG', `A name in reprocess must be ${CORRECTION_NAME_RULE}.`);
  }
  const keys = [...new Set(subscription.events.map((event) => handlerKey(event, subscription.events)))];
  const given = isRecord(handlers) ? Object.entries(handlers) : [];
  const [wrong] = given.find(([key, handler]) => !keys.includes(key) || typeof handler !== 'function') ?? [];
  if (given.length === 0 || wrong !== undefined) {
    const problem = wrong === undefined ? 'has no handlers' : `cannot take what it has for ${wrong}`;
    const message = `The correction ${name} ${problem}. Give a function for one or more of ${keys.join(', ')}.`;
    throw new OutboxError('INVALID_CONFIG', message);
  }
  return createRouter(subscription, Object.fromEntries([...keys.map((key) => [key, () => {}]), ...given]));
}

/** Sends each correction of an event to its own handlers, and never to the usual ones. */
export function withCorrections(usual: Router, subscription: Subscription, corrections: Given = {}): Router {
  const routers = new Map(
    Object.entries(corrections).map(([name, each]) => [name, routerOf(subscription, name, each)]),
  );
  return (envelope) => {
    const name = correctionOf(envelope);
    const router = name === undefined ? usual : routers.get(name);
    if (router) return router(envelope);
    const known = [...routers.keys()].join(', ') || 'none';
    throw new OutboxError(
      'UNKNOWN_CORRECTION',
      `This code has no correction ${name}. Give it to createConsumer under reprocess, or discard it. It has: ${known}.`,
    );
  };
}

export function knownCorrections({ events }: Subscription, corrections: Given = {}): KnownCorrections {
  const typesOf = (handlers: object): string[] => [
    ...new Set(events.filter((event) => Object.hasOwn(handlers, handlerKey(event, events))).map(({ type }) => type)),
  ];
  return Object.fromEntries(Object.entries(corrections).map(([name, handlers]) => [name, typesOf(handlers)]));
}
