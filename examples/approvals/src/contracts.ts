import { defineEvent, defineSubscription } from 'dynamodb-outbox';
import * as z from 'zod';

const source = 'studio.approvals';

/** Only an id. The prompt and the output stay in S3 and the service, and the envelope refers to them. */
const schema = z.object({ draftId: z.string() });

export const DraftRequested = defineEvent({ source, type: 'draft.requested', schemaVersion: 1, schema });

export const ArtifactApproved = defineEvent({ source, type: 'artifact.approved', schemaVersion: 1, schema });

export const ApprovalTimedOut = defineEvent({ source, type: 'approval.timed-out', schemaVersion: 1, schema });

export const drafter = defineSubscription({ name: 'drafter', events: [DraftRequested] });

export const publisher = defineSubscription({ name: 'publisher', events: [ArtifactApproved] });

export const timeouts = defineSubscription({ name: 'timeouts', events: [ApprovalTimedOut] });
