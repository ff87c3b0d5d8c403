import { readFileSync } from 'node:fs';
import { errorName, OutboxError } from '../../base/errors.js';
import { isMetadataKey } from '../../events/metadata.js';
import { parseAggregateName } from '../../operator/session/names.js';

export const FORMS = {
  aggregate: 'TYPE/ID',
  workflow: 'ID',
  event: 'ID',
  metadata: 'KEY=VALUE',
  saga: 'NAME/KEY',
} as const;

export type Kind = keyof typeof FORMS;

/** What to erase. One of two parts has them in `[first, second]`. */
export type Request = readonly [kind: Kind, first: string, second: string];

export const EVERY_FORM = Object.entries(FORMS)
  .map((form) => form.join(' '))
  .join(', ');

/** The kind, in any case and perhaps in quotes, and then white space, or what a list or a spreadsheet puts there. */
const LINE = /^"?([a-z]+)"?(?:\s*[:,;]\s*|\s+)(.+)$/is;
const QUOTED = /^["“]([^"“”]*)["”]$|^['‘]([^'‘’]*)['’]$/;
/** A # in double quotes is part of the value. */
const COMMENT = /^([^"“”]*?|[^"“”#]*["“][^"“”]*["”])\s+#(?:\s.*)?$/;

/** Nothing if the text lacks the kind's form. `clean` gets each part. */
export function parseRequest(kind: Kind, text: string, clean = (part: string) => part): Request | undefined {
  if (kind === 'workflow' || kind === 'event') return clean(text) ? [kind, clean(text), ''] : undefined;
  const [, before = '', after = ''] = (kind === 'metadata' ? /^([^=]+)=(.+)$/s : /^([^/]+)\/(.+)$/s).exec(text) ?? [];
  const [first, second] = [clean(before), clean(after)];
  if (!first || !second) return undefined;
  if (kind === 'metadata') return isMetadataKey(first) ? [kind, first, second] : undefined;
  if (kind === 'saga') return [kind, first.replaceAll('%2F', '/'), second];
  const aggregate = parseAggregateName(`${first}/${second}`);
  return aggregate && [kind, aggregate.type, aggregate.id];
}

function unquoted(text: string): string {
  const [, double, single] = QUOTED.exec(text.trim()) ?? [];
  return double ?? single ?? text.trim();
}

/** The request, or what is wrong with the line. That never quotes the line, since it names a person. */
function parseLine(line: string): Request | string {
  const [, word = '', rest = ''] = LINE.exec(unquoted(line)) ?? [];
  const kind = word.toLowerCase() as Kind;
  if (!Object.hasOwn(FORMS, kind)) return `must be one of: ${EVERY_FORM}. A comment starts with #`;
  // A spreadsheet ends a short row with its separators.
  const value = (COMMENT.exec(rest)?.[1] ?? rest).replace(/[\s,;]+$/, '');
  const bare = value.replace(/["“][^"“”]*["”]/, '');
  if (/(^|\s)#/.test(bare))
    return 'has a # that may be part of its value. Put a space after it, or the value in double quotes';
  if (/[\t,;]/.test(bare)) return 'seems to have several values. Give each a line, or put the value in double quotes';
  if (/[\p{Control}\p{Format}]/u.test(value)) return 'has an invisible character. Type the line again';
  const inQuotes = QUOTED.test(value);
  return parseRequest(kind, unquoted(value), inQuotes ? undefined : unquoted) ?? `must be ${kind} ${FORMS[kind]}`;
}

/** The requests of a file, one on each line. Any line that cannot be read refuses the whole file. */
export function readRequestsFile(path: string): Request[] {
  const refusal = (message: string) => new OutboxError('INVALID_ARGUMENT', message);
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw refusal(`Could not read ${path} (${errorName(error)}). It must be a text file, saved as UTF-8.`);
  }
  if (text.includes('\0')) throw refusal(`Could not read ${path}. It must be a text file, saved as UTF-8.`);
  const requests = text.split(/\r\n?|\n/).flatMap((line, index): Request[] => {
    if (/^[\s,;]*$|^\s*"?#/.test(line)) return [];
    const request = parseLine(line);
    if (typeof request === 'string') throw refusal(`Line ${index + 1} of ${path} ${request}.`);
    return [request];
  });
  if (requests.length === 0)
    throw refusal(`${path} names nothing to erase. Give it a line for each of: ${EVERY_FORM}.`);
  return requests;
}
