import type { APIGatewayProxyStructuredResultV2, Context, LambdaFunctionURLEventWithIAMAuthorizer } from 'aws-lambda';
import { isOutboxError, type OutboxErrorCode } from 'dynamodb-outbox';
import * as z from 'zod';

export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const STATUS: Partial<Record<OutboxErrorCode, number>> = {
  INVALID_EVENT: 400,
  LIMIT_EXCEEDED: 413,
  CONDITION_FAILED: 409,
  VERSION_CONFLICT: 409,
  IDEMPOTENCY_MISMATCH: 409,
  CANCEL_TOO_LATE: 409,
  // Each request has an idempotency key, so the client may send it again after either.
  CONTENTION: 503,
  OUTCOME_UNKNOWN: 503,
};

export function describeIssue({ issues: [issue] }: z.ZodError): string {
  return `${z.core.toDotPath(issue?.path ?? []) || 'the value'}: ${issue?.message}`;
}

function respond(statusCode: number, body: object): APIGatewayProxyStructuredResultV2 {
  return { statusCode, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
}

function readBody<Body>(
  { body = '', isBase64Encoded }: LambdaFunctionURLEventWithIAMAuthorizer,
  schema: z.ZodType<Body>,
): Body {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(Buffer.from(body, isBase64Encoded ? 'base64' : 'utf8')));
  } catch {
    throw new HttpError(400, 'The body must be JSON.');
  }
  const parsed = schema.safeParse(json);
  if (!parsed.success) throw new HttpError(400, describeIssue(parsed.error));
  return parsed.data;
}

interface Call {
  /** Ends in time for an answer, before Lambda would stop the function. */
  readonly signal: AbortSignal;
  readonly caller: string;
}

/** The handler of a function URL that takes a JSON body by POST. A repeat answers 200, and a first request 201. */
export function postHandler<Body>(
  schema: z.ZodType<Body>,
  handle: (body: Body, call: Call) => Promise<{ readonly duplicate: boolean; readonly result: object }>,
): (event: LambdaFunctionURLEventWithIAMAuthorizer, context: Context) => Promise<APIGatewayProxyStructuredResultV2> {
  return async (event, context) => {
    try {
      if ((event.requestContext?.http?.method ?? 'POST') !== 'POST') throw new HttpError(405, 'Use POST.');
      const signal = AbortSignal.timeout(Math.max(0, context.getRemainingTimeInMillis() - 500));
      const caller = event.requestContext?.authorizer?.iam?.userArn ?? 'a direct invocation';
      const { duplicate, result } = await handle(readBody(event, schema), { signal, caller });
      return respond(duplicate ? 200 : 201, { ...result, duplicate });
    } catch (error) {
      if (error instanceof HttpError) return respond(error.status, { message: error.message });
      const status = isOutboxError(error) && STATUS[error.code];
      if (!status) throw error;
      return respond(status, { code: error.code, message: error.message });
    }
  };
}
