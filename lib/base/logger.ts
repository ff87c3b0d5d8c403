import { Logger as PowertoolsLogger } from '@aws-lambda-powertools/logger';

/** The part of a structured logger that this package calls. A Powertools `Logger` fits. */
export interface Logger {
  /** Routine detail. */
  debug(message: string, fields: Record<string, unknown>): void;
  /** Something failed, and will be tried again. */
  warn(message: string, fields: Record<string, unknown>): void;
  /** Something needs a person. */
  error(message: string, fields: Record<string, unknown>): void;
}

export function createLogger(): Logger {
  return new PowertoolsLogger({ serviceName: process.env.POWERTOOLS_SERVICE_NAME ?? 'dynamodb-outbox' });
}
