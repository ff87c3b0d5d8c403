import { OWN_FUNCTION_KINDS } from '../shared/functions.js';
import { BUS, COUNT, DURATION, either, FLAG, having, type Kinds, NAME, NUMBER } from '../shared/prop-kinds.js';
import { TABLE } from '../shared/tables.js';
import type { OutboxProps } from './props.js';

const BUCKET = either(having('bucketArn', 'a bucket'), FLAG);

export const OUTBOX_KINDS: Kinds<OutboxProps> = {
  ...OWN_FUNCTION_KINDS,
  table: TABLE,
  bus: BUS,
  busName: NAME,
  forwardingBusName: NAME,
  payloadBucket: BUCKET,
  archive: BUCKET,
  archivePrefix: NAME,
  preciseTimers: FLAG,
  compress: FLAG,
  payloadThresholdBytes: NUMBER,
  eventRetention: DURATION,
  receiptRetention: DURATION,
  lease: DURATION,
  maxPublishAttempts: NUMBER,
  maxPublishTime: DURATION,
  maxPublishesPerSweep: NUMBER,
  batchSize: NUMBER,
  parallelizationFactor: COUNT,
  memorySize: NUMBER,
  relayTimeout: DURATION,
  sweeperTimeout: DURATION,
  alarmThresholds: {
    iteratorAge: DURATION,
    oldestUnpublishedAge: DURATION,
    parkedEvents: COUNT,
    silence: DURATION,
    archiveLag: DURATION,
  },
  dashboard: FLAG,
};
