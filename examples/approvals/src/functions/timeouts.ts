import { createConsumer } from 'dynamodb-outbox';
import { timeouts } from '../contracts.js';
import { loadDraft, saveDraft } from '../drafts.js';

export const handler = createConsumer(timeouts, {
  'approval.timed-out': async ({ data: { draftId } }, tx) => {
    const draft = await loadDraft(draftId);
    if (draft?.status === 'awaiting-approval')
      tx.write(saveDraft(draftId, { ...draft, status: 'expired' }, draft.status));
  },
});
