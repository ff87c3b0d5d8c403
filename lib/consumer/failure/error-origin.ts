import { errorName, isOutboxError, safeName } from '../../base/errors.js';
import type { FailureReason } from '../../store/inbox/markers.js';

/** A frame's function, and its file without the folders. Nothing else of the text is kept. */
const FRAME = /^(?:async )?(?:([\w$.<> ]{1,80}?)(?: \[as .*\])? \()?(?:.*[\\/])?([\w.@:-]{1,80}:\d+:\d+)\)?$/;

/** Where an error was thrown, without the message that its stack begins with. */
export function framesOf(error: unknown): string[] | undefined {
  const { stack, message } = (error ?? {}) as Partial<Error>;
  if (typeof stack !== 'string' || typeof message !== 'string' || !stack.includes(message)) return undefined;
  return stack.slice(stack.indexOf(message) + message.length).match(/(?<=^ {4}at ).*:\d+:\d+\)?$/gm) ?? undefined;
}

/** What tells one cause of failure from another, and holds no payload. */
export function originOf(error: unknown): Pick<FailureReason, 'errorClass' | 'frame'> {
  // The package's own errors differ by their category, and their frames are not the user's.
  if (isOutboxError(error) && error.name === 'OutboxError') return { errorClass: error.name };
  // One that had a payload taken out of its message was made again, and the first knows the place.
  const thrown = isOutboxError(error, 'PERMANENT') && isOutboxError(error.cause, 'PERMANENT') ? error.cause : error;
  const name = errorName(thrown);
  // A subclass that sets no name has that of Error.
  const errorClass = name === 'Error' && thrown instanceof Error ? safeName(thrown.constructor.name, name) : name;
  const top = framesOf(thrown)?.find((frame) => !/(^|\()node:/.test(frame));
  const [, fn, place] = FRAME.exec(top?.slice(0, 1000) ?? '') ?? [];
  return { errorClass, ...(place && { frame: fn ? `${fn} (${place})` : place }) };
}
