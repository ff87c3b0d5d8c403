import type { JSX } from 'preact';
import type { Status } from '../../../operator/index.js';
import { Time } from '../components/basics.js';
import { Notice, OmissionLines } from '../components/states.js';
import { clockTime, counted, sum } from '../format.js';
import { symptomsOf } from '../problems.js';

/** The problems under which the time that is verified does not move, or cannot be trusted. */
const STALLS: Readonly<Record<string, string>> = {
  'table-awaits-recovery': 'A table awaits recovery, and may have forgotten what was done.',
  'subscription-renamed': 'A consumer was renamed, and applies nothing.',
  'monitor-silent': 'The monitor has stopped, so an event that is lost now is not recovered.',
  'verification-behind': 'Verification has fallen behind.',
};

function Recovered({ status }: { status: Status }): JSX.Element | null {
  const places = status.subscriptions.filter(({ recovered }) => recovered);
  const count = sum(places, ({ recovered }) => recovered);
  if (count === 0) return null;
  const last = places.map(({ lastRecoveredAt }) => lastRecoveredAt).sort();
  return (
    <p>
      In the last day, {counted(count, 'event')} {count === 1 ? 'was' : 'were'} lost on the way to{' '}
      {places.map(({ subscription }) => subscription).join(', ')} and recovered, the last <Time at={last.at(-1)} />.{' '}
      <a href="/checks">Check the wiring</a>.
    </p>
  );
}

/** Up to when every event is accounted for, or why that cannot be said. It is green only if nothing is amiss. */
export function Assurance({ status, current }: { status: Status; current: boolean }): JSX.Element {
  const { verifiedUntil, problems, subscriptions } = status;
  const codes = symptomsOf(status).map(({ advice }) => advice.code);
  const stalls = [...new Set(codes.flatMap((code) => STALLS[code] ?? []))];
  const exceptions = status.omissions.filter((each) => !each.needsAttention && each.advice.code !== 'count-partial');
  const unread = subscriptions.filter(({ notVerified }) => notVerified?.advice.code === 'record-unread');
  const details = (
    <>
      {stalls.map((text) => (
        <p key={text}>{text}</p>
      ))}
      <OmissionLines list={exceptions} />
      <Recovered status={status} />
    </>
  );
  if (!verifiedUntil || codes.includes('table-awaits-recovery')) {
    return (
      <Notice lead tone="warn" title="Not every event is accounted for">
        {subscriptions.length === 0 && <p>No consumer is in view. Add their stacks with --stack.</p>}
        {unread.length > 0 && <p>{unread.map((each) => each.subscription).join(', ')}: Its inbox could not be read.</p>}
        {details}
      </Notice>
    );
  }
  const time = clockTime(verifiedUntil);
  if (stalls.length > 0) {
    return (
      <Notice lead tone="warn" title={`No event after ${time} is accounted for`}>
        {details}
      </Notice>
    );
  }
  const isClear = current && problems.length + exceptions.length === 0 && status.needsPerson.failed === 0;
  return (
    <Notice
      lead
      tone={isClear ? 'good' : 'neutral'}
      title={`Every event up to ${time} is accounted for${exceptions.length > 0 ? ', with exceptions' : ''}`}
    >
      <p>Each has been applied by every subscription that asked for it, or is listed here with its reason.</p>
      {details}
    </Notice>
  );
}
