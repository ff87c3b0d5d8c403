import { errorName, isOutboxError, safeName } from '../../base/errors.js';
import type { FailureReason } from '../../store/inbox/markers.js';
import { callSiteOf } from '../handler/call-sites.js';
import { placeInSource } from './source-map.js';

/** A frame's function, and its file without the folders. Nothing else of the text is kept. */
const FRAME = /^(?:async )?(?:([\w$.<> ]{1,80}?)(?: \[as .*\])? \()?(?:.*[\\/])?([\w.@:-]{1,80}:\d+:\d+)\)?$/;

/** Where an error was thrown, without the message that its stack begins with. */
export function framesOf(error: unknown): string[] | undefined {
  const { stack, message } = (error ?? {}) as Partial<Error>;
  if (typeof stack !== 'string' || typeof message !== 'string' || !stack.includes(message)) return undefined;
  return stack.slice(stack.indexOf(message) + message.length).match(/(?<=^ {4}at ).*:\d+:\d+\)?$/gm) ?? undefined;
}

/** It drops the function's name, which is the bundle's own: a minifier gives another in each build. */
function inSource(frame: string): string {
  const bracket = frame.endsWith(')') ? frame.indexOf(' (') : -1;
  const place = bracket < 0 ? frame.replace(/^async /, '') : frame.slice(bracket + 2, -1);
  return placeInSource(place) ?? frame;
}

function topFrame(frames: readonly string[] | undefined, hasTime: boolean): Pick<FailureReason, 'frame'> {
  const top = frames?.find((frame) => !/(^|\()node:/.test(frame))?.slice(0, 1000) ?? '';
  const [, fn, place] = (hasTime && FRAME.exec(inSource(top))) || FRAME.exec(top) || [];
  return place ? { frame: fn ? `${fn} (${place})` : place } : {};
}

/** What tells one cause of failure from another, and holds no payload. A source map is read only if it `hasTime`. */
export function originOf(error: unknown, hasTime = true): Pick<FailureReason, 'errorClass' | 'frame'> {
  // The frames of the package's own errors are not the user's, but those of the call that led to it are.
  if (isOutboxError(error) && error.name === 'OutboxError') {
    return { errorClass: error.name, ...topFrame(framesOf(callSiteOf(error))?.slice(1), hasTime) };
  }
  // One that had a payload taken out of its message was made again, and the first knows the place.
  const thrown = isOutboxError(error, 'PERMANENT') && isOutboxError(error.cause, 'PERMANENT') ? error.cause : error;
  const name = errorName(thrown);
  // A subclass that sets no name has that of Error.
  const errorClass = name === 'Error' && thrown instanceof Error ? safeName(thrown.constructor.name, name) : name;
  return { errorClass, ...topFrame(framesOf(thrown), hasTime) };
}
