import { createHash } from 'node:crypto';
import { GetObjectCommand, S3Client } from '@aws-sdk/client-s3';
import type { Draft, WrittenDraft } from '../src/drafts.js';
import { ApprovalsStack } from '../src/stack.js';
import { LocalStack } from '../support/local-stack.js';
import { announce, type Report } from '../support/report.js';

const MINUTE = 60_000;
const HOUR = 3_600_000;
const PROMPT = 'Announce that the shop opens on Sundays.';
const DRAFTER = 'Approvals/DrafterHandler';
const PUBLISHER = 'Approvals/PublisherHandler';

async function approveOne(stack: LocalStack): Promise<Report> {
  const { aws } = stack;
  const isSubmission = (input: { Item?: { pk?: { S?: string } } }): boolean =>
    input.Item?.pk?.S?.startsWith('model-job#') === true;
  const faults = {
    'the drafter killed after giving the model its job': aws.faults.kill(
      { caller: DRAFTER, action: 'PutItem', where: isSubmission },
      'after',
    ),
    "the approval's response lost": aws.faults.dropResponse({
      caller: 'Approvals/Approve',
      action: 'TransactWriteItems',
    }),
    'the publisher killed after publishing, before committing': aws.faults.kill(
      { caller: PUBLISHER, action: 'PutItem' },
      'after',
    ),
    'an event delivered twice': aws.faults.duplicateDeliveries({
      times: Infinity,
      where: (event) => event.source === 'studio.approvals',
    }),
  };

  announce('Drafting two announcements, and approving one of them twice');
  await stack.post('CreateDraft', { draftId: 'sundays', prompt: PROMPT });
  await stack.post('CreateDraft', { draftId: 'forgotten', prompt: 'Announce the new teapots.' });
  await stack.finish();
  // The model is still writing, and the events wait in the inbox.
  await aws.advanceTime(3 * MINUTE);
  await stack.finish();
  const [{ artifact }] = (await stack.items('DraftsTable', 'draft#sundays')) as [WrittenDraft];
  await stack.post('Approve', { draftId: 'sundays', sha256: artifact.sha256 });
  await stack.post('Approve', { draftId: 'sundays', sha256: artifact.sha256 });
  await stack.finish();
  announce('Moving the clock past the approval window');
  await aws.advanceTime(25 * HOUR);
  await stack.finish();

  const page = new GetObjectCommand({ Bucket: aws.resource('Approvals/Site').name, Key: 'sundays.md' });
  const content = await (await new S3Client(aws.clientConfig).send(page)).Body?.transformToByteArray();
  const statusOf = async (id: string): Promise<string> =>
    (await stack.items<Draft>('DraftsTable', `draft#${id}`))[0]?.status ?? 'missing';
  const events = aws.events.filter((event) => event.source === 'studio.approvals');
  const timedOut = new Set(
    events.filter((event) => event['detail-type'] === 'approval.timed-out').map((event) => event.detail.eventId),
  );
  const summary = {
    published: aws.calls.filter(({ caller, action }) => caller === PUBLISHER && action === 'PutObject').length,
    timedOut: timedOut.size,
    duplicatesDropped: stack.duplicatesDropped(),
    pending: await stack.unpublished(),
    deadLetters: await stack.deadLetters(),
  };
  const submissions = aws.calls.filter(({ caller, input }) => caller === DRAFTER && isSubmission(input));
  const checks = [
    { what: 'Jobs that the model was given', expected: 2, found: submissions.length },
    { what: 'The approved draft', expected: 'published', found: await statusOf('sundays') },
    { what: 'Times it was published', expected: 1, found: summary.published },
    {
      what: 'Hash of what was published',
      expected: artifact.sha256.slice(0, 16),
      found: createHash('sha256')
        .update(content ?? '')
        .digest('hex')
        .slice(0, 16),
    },
    { what: 'The forgotten draft', expected: 'expired', found: await statusOf('forgotten') },
    { what: 'Timeouts that fired, of two', expected: 1, found: summary.timedOut },
    {
      what: 'Events that hold the prompt',
      expected: 0,
      found: events.filter((event) => JSON.stringify(event).includes(PROMPT)).length,
    },
    { what: 'Events unpublished', expected: 0, found: summary.pending },
    { what: 'Dead letters', expected: 0, found: summary.deadLetters },
  ];
  return { faults, checks, summary };
}

export function runApprovals(): Promise<Report> {
  announce('Deploying the Approvals stack to the embedded runtime');
  return LocalStack.run(
    (app) => new ApprovalsStack(app, 'Approvals'),
    ['Drafter', 'Publisher', 'Timeouts'],
    approveOne,
  );
}
