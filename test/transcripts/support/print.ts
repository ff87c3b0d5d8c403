import { gunzipSync } from 'node:zlib';
import { DAY, HOUR, MINUTE, SECOND } from '../../../lib/base/time.js';

/** When every transcript begins. Times are printed from here: `T+1m` is a number, and `@T+1m` ISO 8601. */
export const T = Date.parse('2027-03-01T12:00:00Z');
const UNITS = { d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 };
const NEAR = 1000 * DAY;

export function duration(milliseconds) {
  let left = milliseconds;
  const parts = Object.entries(UNITS).map(([unit, size]) => {
    const count = size === 1 ? Number(left.toFixed(3)) : Math.floor(left / size);
    left -= count * size;
    return count ? `${count}${unit}` : '';
  });
  return parts.join('');
}

const moment = (time) => (time === T ? 'T' : `T${time < T ? '-' : '+'}${duration(Math.abs(time - T))}`);

/** An event by its id and version, and a message by its event and marks. */
function printJson(value) {
  const { source, 'detail-type': type, detail, format, ...marks } = value;
  if (format === 1 && value.eventId) {
    const version = value.aggregate?.version === undefined ? '' : ` v${value.aggregate.version}`;
    return `<${value.eventId}${version}${value.erased ? ' erased' : ''}${value.erasedPayload ? ' with its address' : ''}>`;
  }
  if (!type) return `json ${print(value)}`;
  const history = marks['outbox-backfill'];
  if (history) marks['outbox-backfill'] = { ...history, envelope: JSON.stringify(history.envelope) };
  return [detail && printJson(detail), Object.keys(marks).length > 0 && print(marks)].filter(Boolean).join(' ');
}

/** No regular expression matches a whole run: in a process that has compiled many, megabytes overflow its stack. */
function countRuns(text) {
  const parts = [];
  const run = /x{21}|y{21}/g;
  let end = 0;
  for (let found = run.exec(text); found; found = run.exec(text)) {
    const letter = text[found.index];
    parts.push(text.slice(end, found.index));
    end = run.lastIndex;
    while (text[end] === letter) end++;
    parts.push(`${letter}×${end - found.index}`);
    run.lastIndex = end;
  }
  return parts.join('') + text.slice(end);
}

function printText(text) {
  // It would change with every edit.
  if (/\.ts:\d+:\d+\)?$/.test(text)) return 'FRAME';
  if (/^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(text) && Math.abs(Date.parse(text) - T) < NEAR)
    return `@${moment(Date.parse(text))}`;
  if (/^\{.*\}$/s.test(text)) {
    try {
      return printJson(JSON.parse(text));
    } catch {
      // Then it is only text.
    }
  }
  const short = countRuns(text.replace(/\b([0-9a-f]{8})[0-9a-f]{24,56}\b/g, '$1…'));
  return /^[\w#./:@*…-]+$/.test(short) && !/^(\d+|true|false|null)$/.test(short) ? short : `'${short}'`;
}

function printError(error) {
  const { code = error.name, name, cause, stack, message, hint, ...fields } = error;
  const own = Object.fromEntries(Object.entries(fields).filter(([field]) => !field.startsWith('$')));
  const words = error.advice ? '' : ` ${printText(error.message)}`;
  const more = print({ ...own, cause: error.cause && (error.cause.name ?? error.cause) });
  return `${code}${words}${more === '{}' ? '' : ` ${more}`}`;
}

/** What names a thing comes first. The order in which the code sets fields is of no account. */
const FIRST = ['code', 'kind', 'outcome', 'where', 'subscription', 'eventId', 'id', 'key', 'status', 'state'];
const rank = ([name]) => (FIRST.includes(name) ? `${FIRST.indexOf(name)}` : `~${name}`);
const byName = (a, b) => (rank(a) < rank(b) ? -1 : 1);

/** One line, without what is undefined. Advice stands for its words. */
export function print(value) {
  if (typeof value === 'string') return printText(value);
  if (typeof value === 'number') return Math.abs(value - T) < NEAR ? moment(value) : `${value}`;
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') return 'function';
  if (typeof value !== 'object' || value === null) return String(value);
  if (value instanceof Error) return printError(value);
  if (value instanceof Date) return `Date(${print(value.getTime())})`;
  if (value instanceof Uint8Array) {
    if (value[0] !== 0x1f) return `bytes(${value.join()})`;
    return `gzip${print(gunzipSync(value).toString().split('\n'))}`;
  }
  if (value instanceof Set || value instanceof Map) return `${value.constructor.name}${print([...value])}`;
  if (Array.isArray(value)) return `[${value.map(print).join(', ')}]`;
  const fields = Object.entries(value)
    .sort(byName)
    .filter(([name, field]) => field !== undefined && !(value.advice && ['detail', 'hint'].includes(name)))
    .map(
      ([name, field]) =>
        `${name}: ${name === 'expiresAt' && typeof field === 'number' ? moment(field * SECOND) : print(field)}`,
    );
  return `{${fields.join(', ')}}`;
}

const isTable = (value) => Array.isArray(value) && value.some((row) => typeof row === 'object' && row !== null);

/** A result, with a line for each row of its lists. */
export function printResult(result): string[] {
  if (isTable(result)) return result.map((row) => `- ${print(row)}`);
  if (result?.constructor !== Object) return [`= ${print(result)}`];
  const entries = Object.entries(result).sort(byName);
  const isLong = (value) => isTable(value) || isTable(value?.changes);
  return [
    `= ${print(Object.fromEntries(entries.filter(([, value]) => !isLong(value))))}`,
    ...entries
      .filter(([, value]) => isLong(value))
      .flatMap(([name, value]) => printResult(value).map((line) => `${name} ${line}`)),
  ];
}

/** A long run of lines of one kind keeps its first two and its last. */
export function abridge(lines: string[]): string[] {
  const kindOf = (line = '') => line.replace(/#[\w…-]+|\d+|T[+-][\dhmsd.]+|\bT\b/g, '');
  const kept = [];
  for (let start = 0, end = 0; start < lines.length; start = end) {
    while (end < lines.length && kindOf(lines[end]) === kindOf(lines[start])) end++;
    const run = lines.slice(start, end);
    kept.push(...(run.length > 6 ? [run[0], run[1], `… ${run.length - 3} more`, run.at(-1)] : run));
  }
  return kept;
}
