import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { createConsumer, PermanentError } from 'dynamodb-outbox';
import { publisher } from '../contracts.js';
import { loadDraft, saveDraft } from '../drafts.js';

const s3 = new S3Client({});

export const handler = createConsumer(publisher, {
  'artifact.approved': async ({ data: { draftId }, artifacts, approvalRef }, tx) => {
    const draft = await loadDraft(draftId);
    const [artifact] = artifacts ?? [];
    if (
      !artifact ||
      !(draft && 'approvalRef' in draft) ||
      draft.approvalRef !== approvalRef ||
      draft.artifact.sha256 !== artifact.sha256
    ) {
      throw new PermanentError('The event does not match an approval that this service recorded.');
    }
    // Throws if a single byte differs from what was approved.
    const Body = await tx.readArtifact(artifact);
    await tx.effect('publish', {
      async run() {
        const command = new PutObjectCommand({ Bucket: process.env.SITE_BUCKET, Key: `${draftId}.md`, Body });
        await s3.send(command, { abortSignal: tx.signal });
      },
      // The same bytes under the same name: a repeat after a lost response changes nothing.
      repeatWithinSeconds: 7 * 86_400,
    });
    tx.write(saveDraft(draftId, { ...draft, status: 'published' }, draft.status));
  },
});
