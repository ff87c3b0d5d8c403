import type { Deployment, Resource } from '../cloudformation/deployment.js';
import type { Handler } from '../http.js';
import { Unsupported } from '../inert.js';
import type { Functions } from '../lambda/functions.js';
import { jsonResponse } from '../protocols.js';
import type { Context, HttpResponse } from '../service.js';
import { asList, ServiceError } from '../wire.js';
import { withCors, withoutCorsHeaders } from './cors.js';
import { eventV1, eventV2, looksLikeText, responseV1, responseV2 } from './payloads.js';
import { matchRoute, routesOf } from './routes.js';

export const API_TYPES = ['AWS::ApiGatewayV2::Api', 'AWS::ApiGateway::RestApi'];

export const refusal = (status: number, message: string): HttpResponse => jsonResponse(status, { message });

export function stagesOf(deployment: Deployment, api: Resource): Resource[] {
  const stages = deployment.ofType('AWS::ApiGatewayV2::Stage', 'AWS::ApiGateway::Stage');
  return stages.filter(({ properties }) => (properties.RestApiId ?? properties.ApiId) === api.name);
}

/** A REST API takes every body for text, unless it has one of the API's binary media types. */
function isRestText({ properties }: Resource, contentType: string): boolean {
  const binary = asList<string>(properties.BinaryMediaTypes).map((type) => type.replace('~1', '/'));
  return !binary.some((type) => contentType.startsWith(type.replace(/\*.*/, '')));
}

/** Serves an HTTP API or a REST API. The two differ in their payloads, and in the status of each refusal. */
export function serveApi(context: Context, deployment: Deployment, functions: Functions, api: Resource): Handler {
  const { ProtocolType, Body, BodyS3Location, Target, CorsConfiguration } = api.properties;
  if (ProtocolType === 'WEBSOCKET') throw new Unsupported('WebSocket APIs are not supported');
  if (Body ?? BodyS3Location ?? Target)
    throw new Unsupported('only routes that are resources of their own are supported');
  const isRest = api.type === 'AWS::ApiGateway::RestApi';
  const stages = stagesOf(deployment, api);
  const routes = routesOf(deployment, functions, api);
  const isText = isRest ? (type: string) => isRestText(api, type) : looksLikeText;
  const failure = (status: number, text?: string): HttpResponse => {
    if (text) context.journal.errors.add({ path: api.path, text, timestamp: context.clock.now() });
    return isRest ? refusal(status, 'Internal server error') : refusal(500, 'Internal Server Error');
  };

  return withCors(CorsConfiguration, async (request) => {
    const [fullPath = ''] = request.url.split('?');
    const prefixed = stages.find(({ name }) => name === fullPath.split('/')[1]);
    const stage = prefixed ?? stages.find(({ name }) => name === '$default');
    const path = fullPath.slice(prefixed ? prefixed.name.length + 1 : 0) || '/';
    const found = stage && matchRoute(routes, request.method, isRest ? path.replace(/(?<=.)\/$/, '') : path);
    if (!stage || !found)
      return isRest ? refusal(403, stage ? 'Missing Authentication Token' : 'Forbidden') : refusal(404, 'Not Found');

    const { route, pathParameters } = found;
    if (!route.backend) return refusal(501, deployment.whyInert(route.resource) as string);
    if ('fixed' in route.backend) return route.backend.fixed(request);
    const { target, version, roleArn } = route.backend;
    const permission = { action: 'lambda:InvokeFunction', resource: target.resource.arn };
    // A permission may name the path of the request, or the route as it is written.
    const written = route.path === '$default' ? route.path : request.method + route.path;
    const sources = [request.method + path, written].map((tail) => ({
      service: 'apigateway',
      arn: `${api.arn}/${stage.name}/${tail}`,
      account: api.stack.account,
    }));
    const { iam } = deployment;
    if (
      roleArn ? !iam.roleAllows(roleArn, permission) : !sources.some((each) => iam.resourceAllows(each, permission))
    ) {
      return failure(500, `${api.path} has no permission to invoke ${target.resource.path}.`);
    }

    const routed = {
      request,
      pathParameters,
      isText,
      apiId: api.name,
      stage: stage.name,
      stageVariables: stage.properties.Variables ?? stage.properties.StageVariables,
      routeKey: route.path === '$default' ? route.path : `${route.method} ${route.path}`,
      resourcePath: route.path,
      path: isRest ? path : fullPath,
    };
    const event =
      version === '2.0' ? eventV2(routed, context) : { ...(!isRest && { version }), ...eventV1(routed, context) };
    try {
      const outcome = await context.activity.track(
        target.invoke(JSON.stringify(event), { traceHeader: request.headers['x-amzn-trace-id'] }),
      );
      if (outcome.error) return failure(502);
      // A REST API sends binary only to a client whose first choice is one of its binary media types.
      const mayBeBinary = !isRest || !isText(request.headers.accept ?? '');
      const response = version === '2.0' ? responseV2(outcome.payload) : responseV1(outcome.payload, mayBeBinary);
      if (!response) return failure(502, `${target.resource.path} must return a statusCode, and any body as a string.`);
      return CorsConfiguration ? withoutCorsHeaders(response) : response;
    } catch (error) {
      if (error instanceof ServiceError) return refusal(error.status, error.message);
      throw error;
    }
  });
}
