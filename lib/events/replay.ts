import { isRecord } from '../base/checks.js';
import { isoTime } from '../base/time.js';
import { availableSince, type Envelope, type Replay } from './envelope.js';

/** Adds members to the text of an object that has some. They go last, since of two with one name the last counts. */
export function withMembers(json: string, members: object): string {
  const added = JSON.stringify(members).slice(1);
  return added === '}' ? json : `${json.trimEnd().slice(0, -1)},${added}`;
}

/** An envelope's stored text, marked for a replay through the bus. */
export function markReplay(json: string, replay: Replay): string {
  return withMembers(json, { replay });
}

/** Nothing if the event is no replay. A producer's own field of that name, in another shape, means nothing. */
export function replayOf({ replay }: Envelope): Replay | undefined {
  return isRecord(replay) && typeof replay.publishedAt === 'string' ? replay : undefined;
}

/** EventBridge marks what it replays from an archive of its own beside the envelope, where no inbox item would keep it. */
export function withBusReplay(envelope: Envelope, message: object): Envelope {
  if (!('replay-name' in message)) return envelope;
  // What an earlier replay of the package's allowed was for that replay alone.
  return { ...envelope, replay: { publishedAt: replayOf(envelope)?.publishedAt ?? isoTime(availableSince(envelope)) } };
}
