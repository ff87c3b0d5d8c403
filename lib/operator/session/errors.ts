import { errorName, isOutboxError, OutboxError, type OutboxErrorCode } from '../../base/errors.js';
import type { ErrorAdvice } from '../advice.js';
import { textOf } from '../wording.js';

export function advisedError(code: OutboxErrorCode, advice: ErrorAdvice, cause?: unknown): OutboxError {
  return Object.assign(new OutboxError(code, textOf(advice), { cause }), { advice });
}

const REFUSED_CREDENTIALS =
  /^(ExpiredToken|UnrecognizedClient|InvalidClientTokenId|InvalidSignature|SignatureDoesNotMatch|TokenProviderError)/;

/** What any error means to an operator. */
export function adviceOf(error: unknown): ErrorAdvice {
  if (isOutboxError(error))
    return (error as { advice?: ErrorAdvice }).advice ?? { code: 'other', message: error.message };
  const name = errorName(error);
  const message = String((error as Error | undefined)?.message || name).replace(/\.?(\n.*)?$/s, '');
  if (name === 'CredentialsProviderError') return { code: 'no-credentials' };
  if (message.includes('Region is missing')) return { code: 'no-region' };
  if (REFUSED_CREDENTIALS.test(name)) return { code: 'credentials-refused' };
  if (name.startsWith('AccessDenied')) return { code: 'access-denied', message };
  if (/^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)/.test(name)) return { code: 'unreachable', message };
  if (/^(ResourceNotFound|QueueDoesNotExist)/.test(name)) return { code: 'resource-missing', message };
  return { code: 'request-failed', name, message };
}

/** Turns a client's error into one line that says what to do. */
export function explain(cause: unknown): OutboxError {
  return isOutboxError(cause) ? cause : advisedError('REQUEST_FAILED', adviceOf(cause), cause);
}
