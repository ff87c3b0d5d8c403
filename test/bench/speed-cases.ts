import { SOURCES } from './harness/bundles.js';
import {
  commitJob,
  consumerJob,
  hotItemJob,
  relayJob,
  replayJob,
  sequentialJob,
  sweepJob,
  webhookJob,
} from './harness/jobs.js';
import { shuffled } from './harness/workload.js';

const { relay, sweeper, producer, consumers, otherRelays, otherConsumers, otherProducer, operator, otherSender } =
  SOURCES;

const ours = (label, source, handler, job) => ({ label, source, handler, job });
const rival = (label, source, handler, job) => ours(`↳ ${label}`, source, handler, job);

function consumerCases(size, events) {
  const job = () => consumerJob(size, events);
  return {
    [`consumer${size}`]: ours(`Consumer, batches of ${size}`, consumers, 'unordered', job),
    [`peer${size}`]: rival('Powertools', otherConsumers, 'powertools', job),
    [`bareConsumer${size}`]: rival('bare SDK', otherConsumers, 'bare', job),
  };
}

function commitCases(lanes, events) {
  const job = () => commitJob(lanes, events);
  return {
    [`commit${lanes}`]: ours(`Commits, ${lanes} at a time`, producer, 'commit', job),
    [`bareCommit${lanes}`]: rival('bare SDK', otherProducer, 'bare', job),
  };
}

const bareRelay = rival('bare SDK', otherRelays, 'bare', () => relayJob(1000, 3));

/** What is timed, by name. Cases that are compared share a group, so that they meet the same load on the machine. */
export const SPEED_GROUPS = [
  {
    relay: ours('Relay, batches of 1,000', relay, 'handler', bareRelay.job),
    bareRelay,
    carefulRelay: rival('one PutEvents at a time', otherRelays, 'careful', () => relayJob(300, 1)),
    sweeper: ours('Sweeper, backlog of 3,000', sweeper, 'handler', () => sweepJob(3000)),
  },
  {
    relay100: ours('Relay, batches of 100', relay, 'handler', () => relayJob(100, 5)),
    relay1: ours('Relay, lone events', relay, 'handler', () => relayJob(1, 5)),
    consumer1: ours('Consumer, lone events', consumers, 'unordered', () => consumerJob(1, 15)),
  },
  consumerCases(100, 500),
  {
    increment: ours('One item by `increment`, batches of 100', consumers, 'increment', () => hotItemJob(1000)),
    update: rival('by a plain `Update`', consumers, 'update', () => hotItemJob(100)),
  },
  {
    ...consumerCases(10, 200),
    inOrder: ours('Sequential consumer, in order', consumers, 'sequential', () => sequentialJob()),
    shuffled: ours('Sequential consumer, shuffled', consumers, 'sequential', () => sequentialJob(shuffled)),
  },
  {
    replay: ours('`replay` with no rate limit', operator, 'replay', () => replayJob(5000)),
    bareReplay: rival('bare SDK, sending only', otherSender, 'bare', () => replayJob(5000, true)),
  },
  commitCases(1, 30),
  commitCases(50, 500),
  {
    webhookCommit: ours('Commits of 8 kB webhooks, 50 at a time', producer, 'commit', webhookJob),
    bareWebhookCommit: rival('bare SDK, which does not compress', otherProducer, 'bare', webhookJob),
  },
];

export const SPEED_CASES = Object.assign({}, ...SPEED_GROUPS);
