import { factOf, type Statement } from '../../operator/session/advice.js';
import { exactTime } from './format.js';

const FORCE = 'To send it all the same, tick the box under Options.';

/** The next step, where that of the command line does not suit the page. */
const HINTS: Partial<Record<string, string>> = {
  'too-old-to-send': FORCE,
  'too-old-to-repair': FORCE,
  'was-skipped': FORCE,
  'was-passed': FORCE,
  'version-kept': 'Retry that version, or tick the box below to lose it.',
  'effect-unknown': 'Resolve it under Unknown effects.',
  'letter-is-no-event': 'Redrive or discard it under Dead letters.',
  'letter-is-only-copy': 'To delete it, look inside its queue under Dead letters.',
  'id-in-two-sources': 'Pick the one that you mean in a list or a timeline.',
  'earlier-unverified': 'Verify them under Checks.',
  'request-failed': 'It is safe to try again.',
  'consumer-paused': '',
  'too-recent': '',
  unmatched: '',
};

const ISO_TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;

/** What is so, with its times as the page writes them. */
export function factText(statement: Pick<Statement, 'detail' | 'hint'>): string {
  return factOf(statement).replace(ISO_TIME, exactTime);
}

/** What is so, and what to do about it. */
export function adviceText(statement: Statement): string {
  return `${factText(statement)} ${HINTS[statement.advice.code] ?? statement.hint ?? ''}`.trim();
}
