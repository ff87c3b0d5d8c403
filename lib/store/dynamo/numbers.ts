import { NumberValueImpl, type unmarshallOptions } from '@aws-sdk/util-dynamodb';

export function significantDigits(number: string): string {
  return number.replace(/e.*|\D/gi, '').replace(/^0+|0+$/g, '');
}

/** A number where that loses no digit, a BigInt for a large integer, and otherwise a NumberValue. It never throws. */
export function exactNumber(text: string): number | bigint | NumberValueImpl {
  const number = Number(text);
  const safe = Math.abs(number) <= Number.MAX_SAFE_INTEGER;
  if (safe && (`${number}` === text || significantDigits(`${number}`) === significantDigits(text))) return number;
  return /^-?\d+$/.test(text) ? BigInt(text) : NumberValueImpl.from(text);
}

/** The caller's own way to read numbers, where they have one and it works. */
export function numberReader({ wrapNumbers }: unmarshallOptions = {}): unmarshallOptions['wrapNumbers'] {
  if (typeof wrapNumbers !== 'function') return wrapNumbers || exactNumber;
  return (text) => {
    try {
      return wrapNumbers(text);
    } catch {
      return exactNumber(text);
    }
  };
}
