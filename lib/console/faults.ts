import { errorName, isOutboxError } from '../base/errors.js';
import { meaningOf } from '../operator/session/errors.js';
import type { Fault } from './protocol.js';

type RefusalStatus = 400 | 401 | 403 | 404 | 413 | 415 | 429;

/** A request that the server itself turns down. */
export class Refusal extends Error {
  constructor(
    readonly status: RefusalStatus,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function faultOf(error: unknown): Fault {
  if (error instanceof Refusal) return { code: error.code, message: error.message };
  if (isOutboxError(error)) {
    const { advice, hint } = meaningOf(error);
    return { code: error.code, message: error.message, advice, hint };
  }
  return { code: 'UNEXPECTED', message: `The console could not do that (${errorName(error)}).` };
}

export function statusOf(error: unknown): RefusalStatus | 500 | 502 {
  if (error instanceof Refusal) return error.status;
  if (!isOutboxError(error)) return 500;
  if (error.code === 'NOT_FOUND') return 404;
  return error.code === 'INVALID_ARGUMENT' || error.code === 'LIMIT_EXCEEDED' ? 400 : 502;
}
