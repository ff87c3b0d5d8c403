import { createOutbox } from 'dynamodb-outbox';
import * as z from 'zod';
import { postHandler } from '../../support/http.js';
import { DraftRequested } from '../contracts.js';
import { draftId, saveDraft } from '../drafts.js';

const outbox = createOutbox();

/** A repeat is answered from its receipt, and any other request for this id is refused. */
export const handler = postHandler(
  z.object({ draftId, prompt: z.string().min(1).max(10_000) }),
  (request, { signal }) => {
    const { draftId: id, prompt } = request;
    return outbox.commit({
      idempotencyKey: ['create-draft', id],
      request,
      writes: [saveDraft(id, { status: 'drafting', prompt })],
      events: [DraftRequested.create({ draftId: id }, { workflowId: id })],
      result: { draftId: id },
      signal,
    });
  },
);
