import { gunzipSync } from 'node:zlib';

/** A copy with each binary attribute value changed. What has none is not copied. */
function mapBinary(value, change) {
  if (typeof value !== 'object' || value === null) return value;
  if (value.B !== undefined) return { B: change(value.B) };
  let copy = value;
  for (const key in value) {
    const part = mapBinary(value[key], change);
    if (part === value[key]) continue;
    if (copy === value) copy = Array.isArray(value) ? [...value] : { ...value };
    copy[key] = part;
  }
  return copy;
}

/** Binary values as DynamoDB's wire has them, and back. The SDK does this for a real client. */
export const toWire = (value) => mapBinary(value, (bytes) => Buffer.from(bytes).toString('base64'));
export const fromWire = (value) => mapBinary(value, (text) => Buffer.from(text, 'base64'));

/** The envelope's text, from an item as the engine holds it. */
export const storedEnvelope = ({ envelope }) =>
  envelope?.B ? gunzipSync(Buffer.from(envelope.B, 'base64')).toString() : envelope?.S;
