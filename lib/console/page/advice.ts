import { factOf, type Statement } from '../../operator/session/advice.js';

const FORCE = 'To send it all the same, tick the box under Options.';

/** The next step, where that of the command line does not suit the page. */
const HINTS: Partial<Record<string, string>> = {
  'too-old-to-send': FORCE,
  'too-old-to-repair': FORCE,
  'was-skipped': FORCE,
  'was-passed': FORCE,
  'effect-unknown': 'Resolve it under Waiting.',
  'letter-is-no-event': 'Redrive or discard it under Waiting.',
  'letter-is-only-copy': 'To delete it, look inside its queue under Waiting.',
  'id-in-two-sources': 'Pick the one that you mean in a list or a timeline.',
  'request-failed': 'It is safe to try again.',
  'too-recent': '',
  unmatched: '',
};

/** What is so, and what to do about it. */
export function adviceText(statement: Statement): string {
  return `${factOf(statement)} ${HINTS[statement.advice.code] ?? statement.hint ?? ''}`.trim();
}
