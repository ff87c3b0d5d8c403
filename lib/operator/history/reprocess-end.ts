import { GetFunctionConfigurationCommand } from '@aws-sdk/client-lambda';
import { isNamed, request } from '../../base/requests.js';
import { isoTime } from '../../base/time.js';
import { readCorrections } from '../../store/inbox/corrections.js';
import { recordOrDraft } from '../reading/drafted-record.js';
import type { Mapping } from '../reading/mappings.js';
import { say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import type { Consumer, Session } from '../session/session.js';

/** Where a correction ends if it is given no end. */
export interface DefaultEnd {
  readonly at: number;
  /** The time and what it is, for a message. */
  readonly described: string;
}

/** NaN if it cannot be known. `grantOperate` does not allow the request, since its answer has the function's variables. */
async function deployedAt(session: Session, { FunctionArn: FunctionName }: Mapping): Promise<number> {
  if (!FunctionName) return Number.NaN;
  try {
    const { LastModified } = await request(session.lambda(), new GetFunctionConfigurationCommand({ FunctionName }));
    return Date.parse(`${LastModified}`);
  } catch (error) {
    if (isNamed(error, 'AccessDeniedException')) return Number.NaN;
    throw error;
  }
}

/** What a fixed handler has applied is right, and a correction would make it wrong. So it ends before the fix. */
export async function defaultEnd(
  session: Session,
  consumer: Consumer,
  { name, mapping, now }: { readonly name: string; readonly mapping: Mapping; readonly now: number },
): Promise<DefaultEnd> {
  const endAt = (at: number, what: string): DefaultEnd => ({ at, described: `${isoTime(at)}, ${what}` });
  const earlier = (await readCorrections(consumer.inbox)).find((each) => each.name === name);
  if (earlier) return endAt(earlier.appliedUntil, `where ${name} ended when it last ran`);
  const at = await deployedAt(session, mapping);
  if (Number.isNaN(at)) {
    const subscription = consumer.label;
    const why = mapping.FunctionArn ? 'This role may not read' : 'Nothing says';
    const fact = `${why} when ${subscription} was deployed, and what a fixed handler has applied must not be corrected.`;
    const hint = 'Give --applied-until the time of the fix. Nothing was sent.';
    throw advisedError('INVALID_ARGUMENT', say({ code: 'needs-time-of-fix', subscription }, fact, hint));
  }
  // A function that is no newer than its subscription has had no fix.
  if (at <= (await recordOrDraft(consumer)).bornAt) return endAt(now, 'the present');
  return endAt(at, 'when the function was last deployed');
}
