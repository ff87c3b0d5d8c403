import { createHash } from 'node:crypto';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { type ArtifactRef, createOutbox } from 'dynamodb-outbox';
import * as z from 'zod';
import { postHandler } from '../../support/http.js';
import { ApprovalTimedOut } from '../contracts.js';
import { draftId, loadDraft, saveDraft } from '../drafts.js';
import { generate } from '../model.js';

const APPROVAL_WINDOW_MS = 24 * 3_600_000;

const outbox = createOutbox();
const s3 = new S3Client({});
const Bucket = process.env.DRAFTS_BUCKET;

/** The key holds the hash, so a request that loses a race cannot overwrite the winner's output. */
async function writeArtifact(id: string, prompt: string, abortSignal: AbortSignal): Promise<ArtifactRef> {
  const output = await generate(prompt);
  const sha256 = createHash('sha256').update(output).digest('hex');
  const Key = `${id}/${sha256}.md`;
  await s3.send(new PutObjectCommand({ Bucket, Key, Body: output }), { abortSignal });
  return { uri: `s3://${Bucket}/${Key}`, sha256 };
}

export const handler = postHandler(
  z.object({ draftId, prompt: z.string().min(1).max(10_000) }),
  async (request, { signal }) => {
    const { draftId: id } = request;
    // The model and S3 come before the commit, and are spared if the draft exists. The commit then answers a repeat
    // from its receipt, and refuses any other request for this id.
    const artifact = (await loadDraft(id))?.artifact ?? (await writeArtifact(id, request.prompt, signal));
    const availableAt = new Date(Date.now() + APPROVAL_WINDOW_MS);
    const timeout = ApprovalTimedOut.create({ draftId: id }, { availableAt, workflowId: id });
    return outbox.commit({
      idempotencyKey: ['create-draft', id],
      request,
      writes: [saveDraft(id, { status: 'awaiting-approval', artifact, timeoutEventId: timeout.eventId })],
      events: [timeout],
      result: { draftId: id, artifact },
      signal,
    });
  },
);
