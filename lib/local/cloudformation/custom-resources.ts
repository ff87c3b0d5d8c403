import { randomUUID } from 'node:crypto';
import type { Json } from '../wire.js';
import { shorten } from './assembly.js';
import { cannotRun, type Deployment, type Resource } from './deployment.js';
import { isCustom } from './identities.js';
import { stackId } from './intrinsics.js';
import type { CustomResult } from './resolver.js';
import { placeholderIn } from './unknowns.js';

/** Runs the stand-in that is given for a path, with the settings of a function. */
type Run = (path: string, provider: Resource, event: Json) => Promise<Json>;

/** The function behind a custom resource. Under the CDK's `Provider`, that is the user's `onEventHandler`. */
function providerOf(deployment: Deployment, { properties }: Resource): Resource | undefined {
  const direct = deployment.byArn(properties.ServiceToken);
  return deployment.byArn(direct?.properties.Environment?.Variables?.USER_ON_EVENT_FUNCTION_ARN) ?? direct;
}

/** CloudFormation gives a provider each number and boolean as text. */
const asSent = (properties: Json): Json =>
  properties &&
  JSON.parse(JSON.stringify(properties), (_, value) => (typeof value === 'object' ? value : String(value)));

/** Creates and updates the custom resources that have a stand-in. No real provider runs, since it would call AWS. */
export class CustomResources {
  readonly results = new Map<string, CustomResult>();
  readonly #properties = new Map<string, Json>();
  readonly #standIns: string[];

  constructor(standInPaths: string[]) {
    this.#standIns = standInPaths.map(shorten);
  }

  /** Those with a stand-in that has not yet seen their properties. */
  dueIn(deployment: Deployment): { resource: Resource; provider: Resource | undefined; standIn: string }[] {
    return deployment.resources.flatMap((resource) => {
      if (!isCustom(resource.type)) return [];
      const provider = providerOf(deployment, resource);
      const standIn = [resource.path, provider?.path].find((path) => path && this.#standIns.includes(path));
      const changed = JSON.stringify(this.#properties.get(resource.path)) !== JSON.stringify(resource.properties);
      return standIn && changed ? [{ resource, provider, standIn }] : [];
    });
  }

  /** Runs one that is due, and says whether there was one. Its result can change the rest of the deployment. */
  async runNext(deployment: Deployment, run: Run): Promise<boolean> {
    const due = this.dueIn(deployment);
    // One that needs another's result goes after it.
    const next = due.find(({ resource }) => !placeholderIn(resource.properties)) ?? due[0];
    if (!next) return false;

    const { path, type, stack, logicalId, name, properties } = next.resource;
    const earlier = this.results.get(path);
    const event = {
      RequestType: earlier ? 'Update' : 'Create',
      RequestId: randomUUID(),
      ServiceToken: properties.ServiceToken,
      StackId: stackId(stack),
      LogicalResourceId: logicalId,
      PhysicalResourceId: earlier?.PhysicalResourceId,
      ResourceType: type,
      ResourceProperties: asSent(properties),
      OldResourceProperties: asSent(this.#properties.get(path)),
    };
    try {
      const result = await run(
        next.standIn,
        next.provider ?? { ...next.resource, properties: { Timeout: 900 } },
        event,
      );
      this.results.set(path, { PhysicalResourceId: event.PhysicalResourceId ?? name, ...result });
    } catch (error) {
      throw cannotRun(path, error);
    }
    this.#properties.set(path, properties);
    return true;
  }
}
