import { GetFunctionConfigurationCommand } from '@aws-sdk/client-lambda';
import { isNamed, request } from '../../base/requests.js';
import { isoTime } from '../../base/time.js';
import { recordOrDraft } from '../reading/drafted-record.js';
import type { Mapping } from '../reading/mappings.js';
import { say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import type { Consumer, Session } from '../session/session.js';

/** `grantOperate` does not allow this request, since its answer has the function's variables. */
async function lastDeploy(session: Session, { FunctionArn: FunctionName }: Mapping): Promise<number | undefined> {
  // An alias may have been moved long after its version was made.
  if (!FunctionName || /:function:[^:]+:/.test(FunctionName)) return undefined;
  try {
    const { LastModified } = await request(session.lambda(), new GetFunctionConfigurationCommand({ FunctionName }));
    return LastModified === undefined ? undefined : Date.parse(LastModified);
  } catch (error) {
    if (isNamed(error, 'AccessDeniedException')) return undefined;
    throw error;
  }
}

/**
 * Refuses a correction with no end, unless the same code has applied every event from `since`. What a fixed handler has
 * applied is right, and only a person knows which deploy was the fix.
 */
export async function checkNoFixSince(
  session: Session,
  consumer: Consumer,
  mapping: Mapping,
  since: number,
): Promise<void> {
  const deployedAt = await lastDeploy(session, mapping);
  if (deployedAt !== undefined && deployedAt <= Math.max(since, (await recordOrDraft(consumer)).bornAt)) return;
  const subscription = consumer.label;
  const deployed =
    deployedAt === undefined ? 'may have been deployed in that time' : `was last deployed at ${isoTime(deployedAt)}`;
  const fact = `${subscription} ${deployed}, and what a fixed handler has applied must not be corrected. Nothing was sent.`;
  const hint = 'Give --applied-until the time at which the fix took effect.';
  throw advisedError('INVALID_ARGUMENT', say({ code: 'needs-time-of-fix', subscription }, fact, hint));
}
