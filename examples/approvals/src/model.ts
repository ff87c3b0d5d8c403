import { PutCommand } from '@aws-sdk/lib-dynamodb';
import { db, load, TableName } from '../support/table.js';

const WRITING_MS = 90_000;

interface ModelJob {
  readonly prompt: string;
  readonly doneAt: number;
}

/** Stands in for a language model's batch API. It takes a while, and charges for every job that it is given. */
export const model = {
  /** Returns the job's id. */
  async submit(idempotencyKey: string, prompt: string): Promise<string> {
    const Item = { pk: `model-job#${idempotencyKey}`, prompt, doneAt: Date.now() + WRITING_MS };
    await db.send(new PutCommand({ TableName, Item }));
    return Item.pk;
  },

  /** The id of the job that was submitted under this key, if there is one. */
  async find(idempotencyKey: string): Promise<string | undefined> {
    return (await load<{ pk: string }>(`model-job#${idempotencyKey}`))?.pk;
  },

  /** The output, once the job is done. */
  async read(jobId: string): Promise<string | undefined> {
    const job = await load<ModelJob>(jobId);
    if (!job || job.doneAt > Date.now()) return undefined;
    return `# Announcement\n\n${job.prompt}\n\nWritten at ${new Date(job.doneAt).toISOString()}.\n`;
  },
};
