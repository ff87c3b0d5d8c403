/** Wherever a number with 16 digits or a large exponent could begin. Most texts have none, and are left as they are. */
const MAYBE_WIDE = /(?:^|[:,[])\s*-?\d(?:[\d.]{15}|[\d.]{0,15}[eE][+-]?\d{3})/;
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
/** The most that `toExponential` can print. */
const MOST_DIGITS = 100;

/** `external` is for a producer that is not bound by this package's rules. */
export type Producer = 'outbox' | 'external';

function significantDigits(literal: string): string {
  return literal.replace(/[eE].*|\D/g, '').replace(/^0+|0+$/g, '');
}

function fitsNumber(literal: string, producer: Producer): boolean {
  const value = Number(literal);
  if (/^-?\d+$/.test(literal)) {
    // An outbox may publish a large round number. Of a partner's ids, one in a hundred would only happen to look like one.
    return Number.isSafeInteger(value) || (producer === 'outbox' && String(value) === literal);
  }
  if (literal.length > MOST_DIGITS || !Number.isFinite(value)) return false;
  const digits = significantDigits(literal);
  if (value === 0) return digits === '';
  // Some languages print a double with more digits than it needs, as in 0.10000000000000001.
  return [undefined, digits.length - 1].some((places) => significantDigits(value.toExponential(places)) === digits);
}

/**
 * Puts quotes round each number of valid JSON that parsing would round. As text it survives being stored and sent on,
 * and a schema that expects a number refuses it.
 */
export function quoteWideNumbers(json: string, producer: Producer): string {
  if (!MAYBE_WIDE.test(json)) return json;
  let inString = false;
  return json.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' || fitsNumber(token, producer) ? token : `"${token}"`;
  });
}

/** Whether `quoteWideNumbers` could have made this value. */
export function isQuotedNumber(value: unknown): boolean {
  return typeof value === 'string' && /^-?\d+(\.\d+)?([eE][+-]?\d+)?$/.test(value) && !fitsNumber(value, 'external');
}

/** JSON that SQS takes. Another producer can send U+FFFE and U+FFFF as escapes, which `JSON.stringify` does not restore. */
export function deliverableJson(value: unknown): string {
  return JSON.stringify(value)?.replace(/[\uFFFE\uFFFF]/g, (found) => `\\u${found.charCodeAt(0).toString(16)}`);
}
