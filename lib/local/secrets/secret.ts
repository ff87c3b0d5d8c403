import { createHash } from 'node:crypto';
import { type Json, tryParse } from '../wire.js';

/** The text of a secret that a template declares. A generated one is the same at every start, and so no secret. */
export function secretText(name: string, stated: string | undefined, generate: Json = {}): string {
  if (stated !== undefined) return stated;
  const { PasswordLength = 32, SecretStringTemplate, GenerateStringKey } = generate;
  const password = ''.padEnd(Number(PasswordLength), createHash('sha256').update(name).digest('hex'));
  return GenerateStringKey
    ? JSON.stringify({ ...tryParse(SecretStringTemplate), [GenerateStringKey]: password })
    : password;
}
