import { unescape as decode } from 'node:querystring';
import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { Unsupported } from '../inert.js';
import type { LambdaFunction } from '../lambda/function.js';
import type { Functions } from '../lambda/functions.js';
import type { HttpRequest, HttpResponse } from '../service.js';
import type { Json } from '../wire.js';

export type Backend =
  | { readonly target: LambdaFunction; readonly version: string; readonly roleArn: string | undefined }
  | { fixed(request: HttpRequest): HttpResponse };

export interface Route {
  readonly resource: Resource;
  /** `ANY` for every method. */
  readonly method: string;
  /** Such as `/orders/{id}` or `/{proxy+}`, or `$default`. */
  readonly path: string;
  /** Absent if the route is inert. */
  readonly backend: Backend | undefined;
}

/** Lower for the route that API Gateway prefers: by each segment a name, then a parameter, then a greedy one. */
function rank({ method, path }: Route): string {
  if (path === '$default') return '9';
  const segments = path.split('/').map((segment) => (segment.endsWith('+}') ? 3 : segment.startsWith('{') ? 2 : 1));
  return `${Number(path.endsWith('+}'))}${segments.join('')}0${Number(method === 'ANY')}`;
}

function parametersOf(template: string, path: string): Record<string, string> | undefined {
  if (template === '$default') return {};
  const parameters: Record<string, string> = {};
  const segments = path.split('/');
  for (const wanted of template.split('/')) {
    const [, name, greedy] = /^\{(.+?)(\+?)\}$/.exec(wanted) ?? [];
    const found = greedy ? segments.splice(0).join('/') : segments.shift();
    if (name ? !found : found !== wanted) return undefined;
    if (name) parameters[name] = decode(found as string);
  }
  return segments.length === 0 ? parameters : undefined;
}

export function matchRoute(routes: Route[], method: string, path: string) {
  for (const route of routes) {
    const parameters = [method, 'ANY'].includes(route.method) && parametersOf(route.path, path);
    if (parameters) return { route, pathParameters: Object.keys(parameters).length > 0 ? parameters : undefined };
  }
  return undefined;
}

/** A MOCK integration's first response, which is how a REST API answers a CORS preflight. */
function mockResponse({ IntegrationResponses: [first = {}] = [] }: Json): (request: HttpRequest) => HttpResponse {
  const { StatusCode = 200, ResponseParameters = {}, ResponseTemplates = {} } = first;
  const headers = Object.entries<string>(ResponseParameters).map(([name, value]) => [
    name.replace('method.response.header.', ''),
    value.replace(/^'|'$/g, ''),
  ]);
  const [body = ''] = Object.values<string>(ResponseTemplates);
  // With several origins, the CDK's preflight has a template that only picks the one to allow.
  const picksOrigin = body.includes('responseOverride.header');
  if (!picksOrigin && /[#$]\w/.test(body)) throw new Unsupported('mapping templates are not supported');
  return ({ headers: { origin } }) => {
    const picked = picksOrigin && origin && body.includes(`"${origin}"`) && { 'Access-Control-Allow-Origin': origin };
    const all = { ...Object.fromEntries(headers), ...picked };
    return { status: Number(StatusCode), headers: all, body: picksOrigin ? '' : body };
  };
}

/** The routes of an HTTP API or a REST API, in the order in which they are tried. */
export function routesOf(deployment: Deployment, functions: Functions, api: Resource): Route[] {
  const isRest = api.type === 'AWS::ApiGateway::RestApi';
  const named = (id: string): Json => deployment.resources.find(({ name }) => name === id)?.properties;
  const pathOf = (id: string): string =>
    named(id)?.PathPart ? `${pathOf(named(id).ParentId)}/${named(id).PathPart}` : '';

  const backendOf = ({ properties }: Resource): Backend => {
    const integration =
      (isRest ? properties.Integration : named(properties.Target?.replace('integrations/', ''))) ?? {};
    const { IntegrationType: type = integration.Type, IntegrationUri: uri = integration.Uri } = integration;
    if (type === 'MOCK') return { fixed: mockResponse(integration) };
    if (type !== 'AWS_PROXY' || !uri) throw new Unsupported('only Lambda proxy integrations run');
    const target = functions.planned(deployment, uri.replace(/^.*\/functions\/|\/invocations$/g, ''));
    return {
      target,
      version: integration.PayloadFormatVersion ?? '1.0',
      roleArn: integration.CredentialsArn ?? integration.Credentials,
    };
  };

  const own = deployment
    .ofType(isRest ? 'AWS::ApiGateway::Method' : 'AWS::ApiGatewayV2::Route')
    .filter(({ properties }) => (properties.RestApiId ?? properties.ApiId) === api.name);
  const routes = own.map((resource): Route => {
    const { HttpMethod, ResourceId, RouteKey, AuthorizationType, ApiKeyRequired } = resource.properties;
    const [path = '', method = 'ANY'] = isRest
      ? [pathOf(ResourceId) || '/', HttpMethod]
      : RouteKey.split(' ').reverse();
    const backend = deployment.attempt(resource, backendOf);
    if (backend && (AuthorizationType === 'AWS_IAM' || String(ApiKeyRequired) === 'true')) {
      deployment.note(resource, 'it runs, but its IAM authorization or API key is skipped, so every request passes');
    }
    return { resource, method, path, backend };
  });
  return routes.sort((a, b) => rank(a).localeCompare(rank(b)));
}
