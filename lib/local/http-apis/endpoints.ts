import type { Stack } from '../cloudformation/assembly.js';
import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { apiId } from '../cloudformation/identities.js';
import { type Handler, LoopbackServer } from '../http.js';
import { Unsupported } from '../inert.js';
import type { Functions } from '../lambda/functions.js';
import type { Caller, Context, Deployed } from '../service.js';
import type { Json } from '../wire.js';
import { API_TYPES, refusal, serveApi, stagesOf } from './api.js';
import { serveFunctionUrl } from './function-url.js';

const FUNCTION_URL = 'AWS::Lambda::Url';

/** Where to call a queue, an API's first stage, a function URL, or a function that has one. */
export function urlOf(deployment: Deployment, resource: Resource): string | undefined {
  const [stage] = API_TYPES.includes(resource.type) ? stagesOf(deployment, resource) : [];
  if (stage && stage.name !== '$default') return `${resource.url}${stage.name}/`;
  return resource.url ?? deployment.ofType(FUNCTION_URL).find(({ arn }) => arn === resource.arn)?.url;
}

/** The servers of APIs and function URLs. Each has a port of its own, so that its paths start at the root as on AWS. */
export class Endpoints implements Deployed {
  readonly #servers = new Map<string, LoopbackServer>();

  constructor(
    private readonly context: Context,
    private readonly functions: Functions,
    private readonly callers: Map<string, Caller>,
  ) {}

  /** Listens before the templates are resolved, since they refer to the URLs. Returns those, by `apiId`. */
  async open(stacks: readonly Stack[]): Promise<Map<string, string>> {
    for (const stack of stacks) {
      for (const [logicalId, { Type }] of Object.entries<Json>(stack.template.Resources ?? {})) {
        if (Type !== FUNCTION_URL && !API_TYPES.includes(Type)) continue;
        const id = apiId({ stack, logicalId });
        if (this.#servers.has(id)) continue;
        const server = new LoopbackServer();
        this.#servers.set(id, server);
        await server.listen();
      }
    }
    return new Map([...this.#servers].map(([id, { url }]) => [id, url]));
  }

  prepare(deployment: Deployment): () => void {
    const { context, functions, callers } = this;
    const handlers = new Map<string, Handler>();
    const serve = (resource: Resource): Handler =>
      resource.type === FUNCTION_URL
        ? serveFunctionUrl(context, resource, functions.planned(deployment, resource.arn), callers)
        : serveApi(context, deployment, functions, resource);
    for (const resource of deployment.resources) {
      if (resource.type !== FUNCTION_URL && !API_TYPES.includes(resource.type)) continue;
      const inert: Handler = async () => refusal(501, deployment.whyInert(resource) as string);
      handlers.set(apiId(resource), deployment.attempt(resource, serve) ?? inert);
    }
    for (const type of ['AWS::ApiGatewayV2::Route', 'AWS::ApiGateway::Method']) {
      deployment.build(type, ({ properties }) => {
        const id = properties.RestApiId ?? properties.ApiId;
        if (!handlers.has(id)) throw deployment.lacks('API', id);
      });
    }
    for (const type of ['AWS::ApiGatewayV2::Authorizer', 'AWS::ApiGateway::Authorizer']) {
      deployment.build(type, () => {
        throw new Unsupported('authorizers are skipped, so every request passes, with no claims or context');
      });
    }
    return () => {
      const gone: Handler = async () => refusal(404, 'The stacks no longer have this URL.');
      for (const [id, server] of this.#servers) server.handler = handlers.get(id) ?? gone;
    };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#servers.values()].map((server) => server.close()));
  }
}
