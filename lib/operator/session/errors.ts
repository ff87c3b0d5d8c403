import { errorName, isOutboxError, OutboxError, type OutboxErrorCode } from '../../base/errors.js';
import { type Advice, factOf, type Statement, say } from './advice.js';

/** The error has the statement's `advice` and `hint`, and its `detail` as the message. */
export function advisedError(code: OutboxErrorCode, { detail, ...rest }: Statement, cause?: unknown): OutboxError {
  return Object.assign(new OutboxError(code, detail, { cause }), rest);
}

const REFUSED_CREDENTIALS =
  /^(ExpiredToken|UnrecognizedClient|InvalidClientTokenId|InvalidSignature|SignatureDoesNotMatch|TokenProviderError)/;

/** What any error means to an operator. */
export function meaningOf(error: unknown): Statement {
  if (isOutboxError(error)) {
    const { message } = error;
    const { advice = { code: 'other', message }, hint } = error as Partial<Statement>;
    return { advice, detail: message, ...(hint && { hint }) };
  }
  const name = errorName(error);
  const message = String((error as Error | undefined)?.message || name).replace(/\.?(\n.*)?$/s, '');
  if (name === 'CredentialsProviderError') {
    return say('no-credentials', 'No AWS credentials were found.', 'Sign in, or choose a profile with --profile.');
  }
  if (message.includes('Region is missing')) {
    return say('no-region', 'No AWS region is set.', 'Pass --region, or set AWS_REGION.');
  }
  if (REFUSED_CREDENTIALS.test(name)) {
    return say('credentials-refused', 'AWS refused the credentials, which may have expired. Sign in again.');
  }
  if (name.startsWith('AccessDenied')) {
    return say(
      { code: 'access-denied', message },
      `Access was denied (${message}). grantOperate gives a role what it needs.`,
    );
  }
  if (/^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)/.test(name)) {
    return say(
      { code: 'unreachable', message },
      `The endpoint cannot be reached (${message}).`,
      'Check the network, or that outbox dev is still running.',
    );
  }
  if (/^(ResourceNotFound|QueueDoesNotExist)/.test(name)) {
    return say(
      { code: 'resource-missing', message },
      `A resource does not exist (${message}). Check the account and region, and that the outputs are current.`,
    );
  }
  return say(
    { code: 'request-failed', name, message },
    `A request failed (${name}: ${message}).`,
    'It is safe to run the command again.',
  );
}

/** `fact`, and then what the error means. The advice has the error's own as its `cause`. */
export function becauseOf(error: unknown, advice: Advice, fact: string): Statement {
  const cause = meaningOf(error);
  return say({ ...advice, cause: cause.advice }, `${fact} ${factOf(cause)}`, cause.hint);
}

/** Turns a client's error into one line that says what to do. */
export function explain(cause: unknown): OutboxError {
  return isOutboxError(cause) ? cause : advisedError('REQUEST_FAILED', meaningOf(cause), cause);
}
