import { now } from './client.js';

export const HOUR = 3_600_000;

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
] as const;

export function number(value: number): string {
  return value.toLocaleString('en');
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function duration(seconds: number): string {
  const [unit, size] = UNITS.find(([, each]) => seconds >= (each === 60 ? each : 2 * each)) ?? ['s', 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function relativeTime(iso: string): string {
  const seconds = (now() - Date.parse(iso)) / 1000;
  if (Math.abs(seconds) < 5) return 'just now';
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

/** In UTC, like the command and the logs. */
export function exactTime(iso: string): string {
  return `${iso.slice(0, 19).replace('T', ' ')} UTC`;
}

/** To the minute, and with its day only if that is not today. */
export function clockTime(iso: string): string {
  const isToday = iso.startsWith(new Date(now()).toISOString().slice(0, 10));
  return `${iso.slice(isToday ? 11 : 0, 16).replace('T', ' ')} UTC`;
}

export function sum<Each>(items: readonly Each[], pick: (item: Each) => number | undefined): number {
  return items.reduce((total, item) => total + (pick(item) ?? 0), 0);
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Such as `held too long` for `heldTooLong`. */
export function spaced(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

/** The status has no count for what it could not read. */
export function countOrUnknown(count: number | undefined): string {
  return count === undefined ? 'Unknown' : number(count);
}
