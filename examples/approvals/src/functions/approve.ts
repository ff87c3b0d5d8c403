import { randomUUID } from 'node:crypto';
import { createOutbox } from 'dynamodb-outbox';
import * as z from 'zod';
import { HttpError, postHandler } from '../../support/http.js';
import { ArtifactApproved } from '../contracts.js';
import { draftId, loadDraft, saveDraft } from '../drafts.js';

const outbox = createOutbox();

/** The approver names the hash of what they read, so that they cannot approve anything else. */
export const handler = postHandler(
  z.object({ draftId, sha256: z.hash('sha256').toLowerCase() }),
  (request, { signal, caller }) =>
    outbox.transact({ idempotencyKey: ['approve', request.draftId], request, signal }, async (tx) => {
      const { draftId: id } = request;
      const draft = await loadDraft(id);
      if (!draft) throw new HttpError(404, 'There is no such draft.');
      if (draft.status !== 'awaiting-approval') throw new HttpError(409, `The draft is ${draft.status}.`);
      if (draft.artifact.sha256 !== request.sha256)
        throw new HttpError(409, "That is not the draft's hash. Read it again.");

      const approvalRef = `approval/${randomUUID()}`;
      tx.write(saveDraft(id, { ...draft, status: 'approved', approvalRef, approvedBy: caller }, 'awaiting-approval'));
      tx.emit(
        ArtifactApproved.create(
          { draftId: id },
          { workflowId: id, approvalRef, artifacts: [draft.artifact], operationId: `publish/${id}` },
        ),
      );
      tx.cancel(draft.timeoutEventId);
      return { draftId: id, approvalRef };
    }),
);
