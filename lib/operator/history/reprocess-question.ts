import { InvokeCommand } from '@aws-sdk/client-lambda';
import { isRecord } from '../../base/checks.js';
import { request } from '../../base/requests.js';
import { CORRECTIONS_QUESTION, type KnownCorrections } from '../../events/correction.js';
import type { ChangeRun } from '../change/change-run.js';
import type { Mapping } from '../reading/mappings.js';
import { say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import type { Consumer, Session } from '../session/session.js';

interface Answer {
  readonly corrections?: KnownCorrections;
  readonly batchItemFailures?: readonly unknown[];
  readonly failed?: boolean;
}

/** In the shape of a batch, which a middleware or a router lets through. By a call, which a paused consumer answers too. */
async function ask(session: Session, { FunctionArn, EventSourceArn }: Mapping): Promise<Answer> {
  const record = {
    messageId: CORRECTIONS_QUESTION,
    receiptHandle: CORRECTIONS_QUESTION,
    body: '{}',
    attributes: {},
    messageAttributes: {},
    eventSource: 'aws:sqs',
    eventSourceARN: EventSourceArn,
  };
  const command = new InvokeCommand({ FunctionName: FunctionArn, Payload: JSON.stringify({ Records: [record] }) });
  const { Payload, FunctionError } = await request(session.lambda(), command);
  if (FunctionError) return { failed: true };
  const answer: unknown = JSON.parse(Buffer.from(Payload ?? []).toString() || '{}');
  return isRecord(answer) ? answer : {};
}

/** The event types that the deployed function's correction handles. Nothing if it cannot be asked, as a worker cannot. */
export async function typesCorrected(
  run: ChangeRun,
  consumer: Consumer,
  mapping: Mapping,
  name: string,
): Promise<readonly string[] | undefined> {
  const subscription = consumer.label;
  const { corrections, batchItemFailures, failed } = mapping.FunctionArn
    ? await ask(run.session, mapping)
    : ({} as Answer);
  if (failed) {
    const fact = `The function of ${subscription} failed when it was asked for its corrections. Its log says why. Nothing was sent.`;
    throw advisedError('REQUEST_FAILED', say({ code: 'function-failed', subscription }, fact));
  }
  if (corrections && Object.hasOwn(corrections, name)) return corrections[name];
  // Release 1.1 takes the question for a message that it cannot read.
  if (corrections || batchItemFailures?.length) {
    const known = Object.keys(corrections ?? {});
    const has = corrections ? `It has: ${known.join(', ') || 'none'}.` : 'It runs a release before 2.0.';
    const fact = `The function of ${subscription} has no correction ${name}. ${has} Deploy one under createConsumer's reprocess. Nothing was sent.`;
    throw advisedError('NOT_FOUND', say({ code: 'correction-unknown', subscription, name, known }, fact));
  }
  const fact = `Its code cannot be asked whether it has ${name}. If it has not, each event fails with UNKNOWN_CORRECTION, and no handler runs.`;
  run.omissions.add(consumer, say({ code: 'correction-unchecked', name }, fact), false);
  return undefined;
}
