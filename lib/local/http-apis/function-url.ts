import type { Resource } from '../cloudformation/deployment.js';
import { apiId } from '../cloudformation/identities.js';
import { type Handler, signerOf } from '../http.js';
import { Unsupported } from '../inert.js';
import type { LambdaFunction } from '../lambda/function.js';
import { jsonResponse } from '../protocols.js';
import type { Caller, Context, HttpResponse } from '../service.js';
import { ServiceError } from '../wire.js';
import { withCors } from './cors.js';
import { eventV2, looksLikeText, responseV2 } from './payloads.js';

const refusal = (status: number, Message: string): HttpResponse => jsonResponse(status, { Message });

/** Serves a function URL. Under AWS_IAM a request must be signed, though the signature itself is not verified. */
export function serveFunctionUrl(
  context: Context,
  resource: Resource,
  target: LambdaFunction,
  callers: Map<string, Caller>,
): Handler {
  const { InvokeMode, AuthType, Cors } = resource.properties;
  const { account } = context;
  if (InvokeMode === 'RESPONSE_STREAM') throw new Unsupported('response streaming is not supported');
  const route = {
    apiId: apiId(resource),
    stage: '$default',
    routeKey: '$default',
    resourcePath: '',
    path: '',
    isText: looksLikeText,
  };
  return withCors(Cors, async (request) => {
    let accessKey: string | undefined;
    try {
      if (AuthType === 'AWS_IAM') {
        const signer = signerOf(request);
        if (signer?.service !== 'lambda') return refusal(403, 'Forbidden');
        accessKey = signer.accessKeyId;
        const via = { 'lambda:FunctionUrlAuthType': 'AWS_IAM', 'lambda:InvokedViaFunctionUrl': 'true' };
        const permission = { action: 'lambda:InvokeFunctionUrl', resource: target.resource.arn, context: via };
        callers.get(accessKey)?.authorize(permission, 'lambda');
      }
      const authorizer = accessKey && {
        iam: { accessKey, accountId: account, userArn: `arn:aws:iam::${account}:root` },
      };
      const event = eventV2(
        { ...route, request, authorizer },
        { clock: context.clock, account: accessKey ? account : 'anonymous' },
      );
      const outcome = await context.activity.track(
        target.invoke(JSON.stringify(event), { traceHeader: request.headers['x-amzn-trace-id'] }),
      );
      return outcome.error ? refusal(502, 'Internal Server Error') : responseV2(outcome.payload);
    } catch (error) {
      if (error instanceof ServiceError) return refusal(error.status, error.message);
      throw error;
    }
  });
}
