import { median, sum, table, withSpread } from './harness/figures.js';
import { outageFigures } from './outages.js';
import { sagaFigures } from './sagas.js';
import { verificationFigures } from './verification.js';

const atLeast = (bound) => ({ text: `at least ${bound}`, isMet: (value) => value >= bound });
const atMost = (bound) => ({ text: `at most ${bound}`, isMet: (value) => value <= bound });

/** Round by round, so that each ratio is of two runs under the same load. */
const ratios = (ours, theirs) => ours.map((value, round) => value / theirs[round]);

/** The headline figures, each with a sample for every round. */
export function headlines({
  speed,
  coldStarts,
  eventCost,
  memory,
  outages,
  sagas,
  verification,
  idleCost,
  unmonitoredCost,
  hotItem,
  timers,
  local,
}) {
  const versus = (ours, theirs) => ratios(speed[ours].rates, speed[theirs].rates);
  const writeUnits = (name) => [eventCost.features[name].outboxWriteUnits + eventCost.features[name].inboxWriteUnits];
  return {
    relayVsBaseline: { samples: versus('relay', 'carefulRelay'), target: atLeast(20) },
    relayVsLimit: { samples: versus('relay', 'bareRelay'), target: atLeast(0.8) },
    relayRequestsPerEvent: { samples: speed.relay.requests, target: atMost(0.15) },
    sweeperVsBaseline: { samples: versus('sweeper', 'carefulRelay'), target: atLeast(4) },
    consumerVsPeer10: { samples: versus('consumer10', 'peer10'), target: atLeast(1.6) },
    consumerVsPeer100: { samples: versus('consumer100', 'peer100'), target: atLeast(2.7) },
    consumerRequestsPerEvent: { samples: speed.consumer10.requests, target: atMost(1) },
    sequentialRequestsPerEvent: { samples: speed.inOrder.requests, target: atMost(1.5) },
    sequentialVsUnordered: { samples: versus('inOrder', 'consumer10'), target: atLeast(0.6) },
    incrementVsUpdate: { samples: versus('increment', 'update'), target: atLeast(20) },
    incrementTransactionsPerEvent: { samples: speed.increment.transactions, target: atMost(0.1) },
    hotItemDeadLetters: { samples: [sum(hotItem.map(({ deadLetters }) => deadLetters))], target: atMost(0) },
    hotItemSumError: { samples: [sum(hotItem.map(({ sumError }) => Math.abs(sumError)))], target: atMost(0) },
    timerEarliestSeconds: { samples: [Math.min(...timers.map(({ lateSeconds }) => lateSeconds))], target: atLeast(0) },
    timerLatestSeconds: { samples: [Math.max(...timers.map(({ lateSeconds }) => lateSeconds))], target: atMost(2) },
    commitVsLimit: { samples: versus('commit50', 'bareCommit50'), target: atLeast(0.9) },
    replayVsLimit: { samples: versus('replay', 'bareReplay'), target: atLeast(0.7) },
    coldStartVsLimit: { samples: ratios(coldStarts.relay, coldStarts.clients), target: atMost(1.2) },
    helpVsEmptyNode: { samples: [local.own.help / local.own.emptyNode], target: atMost(2) },
    writeUnitsPerEvent: { samples: writeUnits('plain'), target: atMost(8) },
    writeUnitsPerOrder: { samples: writeUnits('orders'), target: atMost(10) },
    writeUnitsPerWebhook: { samples: writeUnits('webhook'), target: atMost(13) },
    idleConsumerDollarsPerMonth: { samples: [idleCost.consumer.Total], target: atMost(2.5) },
    unmonitoredDollarsPerMonth: {
      samples: [unmonitoredCost.outbox.Total + unmonitoredCost.consumer.Total],
      target: atMost(2),
    },
    ...Object.fromEntries(
      Object.entries({ ...outageFigures(outages), ...sagaFigures(sagas), ...verificationFigures(verification) }).map(
        ([key, [value, most]]) => [key, { samples: [value], target: atMost(most) }],
      ),
    ),
    relayMemoryShare: { samples: [Math.max(memory.manySmall.share, memory.fewLarge.share)], target: atMost(0.5) },
  };
}

export function targetTable(figures) {
  const rows = Object.entries(figures).map(([key, { samples, target }]) => [
    `\`${key}\``,
    withSpread(samples, 2),
    target.isMet(median(samples)) ? target.text : `${target.text}: **missed**`,
  ]);
  return table(['Key', 'Result', 'Target'], rows);
}
