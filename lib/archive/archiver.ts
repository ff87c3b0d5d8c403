import type { DynamoDBStreamEvent } from 'aws-lambda';
import pLimit from 'p-limit';
import { settleAll } from '../base/batches.js';
import { createSystem } from '../base/time.js';
import { ARCHIVER_VARIABLE, type ArchiveLocation } from '../deployment/archive.js';
import { requireSettings } from '../deployment/settings.js';
import { readPublished } from '../store/outbox/stream.js';
import { createBuckets } from '../transport/bucket.js';
import { type Archive, createObject, planObjects } from './format.js';

const CONCURRENT_WRITES = 8;

/** The handler of the stream's second mapping. Any failure fails the batch, which Lambda then retries whole. */
export function createArchiver(archive: Archive): (event: DynamoDBStreamEvent) => Promise<void> {
  return async (event) => {
    const limit = pLimit(CONCURRENT_WRITES);
    const objects = planObjects(archive, readPublished(event));
    await settleAll(objects.map((object) => limit(createObject, archive, object)));
  };
}

export function archiveFromEnvironment(): Archive {
  const { bucket, prefix } = requireSettings<ArchiveLocation>(ARCHIVER_VARIABLE);
  return { bucket: createBuckets({}, createSystem())(bucket), prefix };
}
