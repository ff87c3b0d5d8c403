import { createHash } from 'node:crypto';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { type ArtifactRef, createConsumer, type HandlerTransaction, isOutboxError } from 'dynamodb-outbox';
import { ApprovalTimedOut, drafter } from '../contracts.js';
import { loadDraft, saveDraft } from '../drafts.js';
import { model } from '../model.js';

const APPROVAL_WINDOW_MS = 24 * 3_600_000;

const s3 = new S3Client({});
const Bucket = process.env.DRAFTS_BUCKET;

/** The model's output, or nothing if it takes over two hours. Between polls the event waits in the inbox. */
async function generate(tx: HandlerTransaction, prompt: string): Promise<string | undefined> {
  try {
    return await tx.job('draft', {
      start: (key) => model.submit(key, prompt),
      async reconcile(key) {
        const result = await model.find(key);
        return result ? { status: 'done', result } : { status: 'unknown' };
      },
      repeatWithinSeconds: 3600,
      async poll(jobId) {
        const result = await model.read(jobId);
        return result === undefined ? { status: 'running' } : { status: 'done', result };
      },
      everySeconds: 60,
      timeoutSeconds: 7200,
    });
  } catch (error) {
    if (isOutboxError(error, 'JOB_TIMEOUT')) return undefined;
    throw error;
  }
}

/** The job's result is kept and the key holds its hash, so a repeat writes the same bytes under the same name. */
async function writeArtifact(id: string, output: string, abortSignal: AbortSignal): Promise<ArtifactRef> {
  const sha256 = createHash('sha256').update(output).digest('hex');
  const Key = `${id}/${sha256}.md`;
  await s3.send(new PutObjectCommand({ Bucket, Key, Body: output }), { abortSignal });
  return { uri: `s3://${Bucket}/${Key}`, sha256 };
}

export const handler = createConsumer(drafter, {
  'draft.requested': async ({ data: { draftId } }, tx) => {
    const draft = await loadDraft(draftId);
    if (draft?.status !== 'drafting') return;
    const output = await generate(tx, draft.prompt);
    if (output === undefined) return tx.write(saveDraft(draftId, { ...draft, status: 'abandoned' }, draft.status));

    const artifact = await writeArtifact(draftId, output, tx.signal);
    const timeout = ApprovalTimedOut.create({ draftId }, { availableAt: new Date(Date.now() + APPROVAL_WINDOW_MS) });
    tx.write(
      saveDraft(draftId, { status: 'awaiting-approval', artifact, timeoutEventId: timeout.eventId }, 'drafting'),
    );
    tx.emit(timeout);
  },
});
