/** A symbol, so that no producer's field can pose as it. Registered, since a bundle may hold this package twice. */
const CORRECTION = /* @__PURE__ */ Symbol.for('dynamodb-outbox.correction');

/** The id of the record by which an operator asks a function for its corrections. SQS's own ids are UUIDs. */
export const CORRECTIONS_QUESTION = 'dynamodb-outbox-corrections';

/** The event types that each of a function's corrections handles. */
export type KnownCorrections = Readonly<Record<string, readonly string[]>>;

export const CORRECTION_NAME_RULE = '1 to 64 letters, digits, dots, dashes or underscores, and start with no symbol';

export function isCorrectionName(name: unknown): name is string {
  return typeof name === 'string' && /^[A-Za-z0-9][\w.-]{0,63}$/.test(name);
}

/** The correction that this copy of an event is for. It is part of the copy's identity in an inbox. */
export function correctionOf(event: object): string | undefined {
  return (event as { [CORRECTION]?: string })[CORRECTION];
}

/** With no name, the event itself. */
export function asCorrection<Event extends object>(event: Event, name: string | undefined): Event {
  return name === correctionOf(event) ? event : { ...event, [CORRECTION]: name };
}
