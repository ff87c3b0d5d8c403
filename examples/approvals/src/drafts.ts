import type { ArtifactRef, Write } from 'dynamodb-outbox';
import * as z from 'zod';
import { load, TableName } from '../support/table.js';

export const draftId = z.string().regex(/^[\w-]{1,64}$/);

/** A draft that the model has not written. */
interface UnwrittenDraft {
  readonly status: 'drafting' | 'abandoned';
  readonly prompt: string;
}

export interface WrittenDraft {
  readonly status: 'awaiting-approval' | 'approved' | 'published' | 'expired';
  readonly artifact: ArtifactRef;
  readonly timeoutEventId: string;
  readonly approvalRef?: string;
  readonly approvedBy?: string;
}

export type Draft = UnwrittenDraft | WrittenDraft;

export function loadDraft(id: string): Promise<Draft | undefined> {
  return load<Draft>(`draft#${id}`);
}

/** Stores `draft`, on condition that it is still in the status `from`, or is new. */
export function saveDraft(id: string, draft: Draft, from?: Draft['status']): Write {
  const condition = from
    ? {
        ConditionExpression: '#status = :from',
        ExpressionAttributeNames: { '#status': 'status' },
        ExpressionAttributeValues: { ':from': from },
      }
    : { ConditionExpression: 'attribute_not_exists(pk)' };
  return { Put: { TableName, Item: { ...draft, pk: `draft#${id}` }, ...condition } };
}
