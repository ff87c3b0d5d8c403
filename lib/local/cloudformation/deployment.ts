import type { Json } from '../wire.js';
import type { Stack } from './assembly.js';
import { anonymous, IDENTITIES, type Identity } from './identities.js';
import { isEnabled, resolve, type Scope } from './intrinsics.js';

export interface Resource extends Identity {
  readonly stack: Stack;
  readonly type: string;
  /** The construct path, without the `/Resource` that CDK gives a construct's own resource. */
  readonly path: string;
  readonly properties: Json;
  readonly attributes: Record<string, string>;
}

export interface DeploymentOptions {
  readonly endpoint: string;
  readonly ignoreResourceTypes: readonly string[];
  functionUrl(stack: Stack, logicalId: string): string | undefined;
}

const shorten = (path: string): string => path.replace(/^\//, '').replace(/\/(Resource|Default)$/, '');

export function cannotRun(path: string, error: unknown): Error {
  const reason = error instanceof Error ? error.message : String(error);
  return new Error(`startLocal cannot run ${path}: ${reason.replace(/\.?$/, '.')}`, { cause: error });
}

/** The stacks' resources and outputs, with names given and references resolved. */
export class Deployment {
  readonly resources: Resource[] = [];
  readonly outputs: Record<string, Record<string, string>> = {};
  readonly #options: DeploymentOptions;
  readonly #identities = new Map<string, Identity | 'naming'>();

  constructor(
    readonly stacks: Stack[],
    options: DeploymentOptions,
  ) {
    this.#options = options;
    this.#refuseUnsupported();
    for (const stack of stacks) {
      const scope = this.#scope(stack);
      for (const { logicalId, path, type, properties } of this.#declared(stack)) {
        try {
          const identity = this.#identity(stack, logicalId);
          this.resources.push({
            attributes: {},
            ...identity,
            stack,
            type,
            path,
            properties: resolve(scope, properties),
          });
        } catch (error) {
          throw cannotRun(path, error);
        }
      }
      const outputs = this.#declaredOutputs(stack).map(([name]) => [name, this.#output(stack, name)]);
      this.outputs[stack.name] = Object.fromEntries(outputs);
    }
  }

  ofType(...types: string[]): Resource[] {
    return this.resources.filter(({ type }) => types.includes(type));
  }

  find(path: string, ...types: string[]): Resource {
    const candidates = types.length > 0 ? this.ofType(...types) : this.resources;
    const found = candidates.find((resource) => resource.path === shorten(String(path)));
    if (found) return found;
    const known = candidates.map((resource) => `\n  ${resource.path}`).sort();
    throw new Error(
      `No ${types[0] ?? 'resource'} has the construct path "${path}". Known paths:${known.join('') || ' none'}`,
    );
  }

  /** The resources to run: not those that are ignored, turned off by a condition, or behind a custom resource. */
  #declared(stack: Stack): { logicalId: string; path: string; type: string; properties: Json }[] {
    const all = Object.entries<Json>(stack.template.Resources ?? {});
    const providers = new Set(all.map(([, { Properties }]) => Properties?.ServiceToken?.['Fn::GetAtt']?.[0]));
    return all
      .filter(([id, { Type }]) => !providers.has(id) && !this.#options.ignoreResourceTypes.includes(Type))
      .filter(([, { Condition }]) => isEnabled(this.#scope(stack), Condition))
      .map(([logicalId, { Type, Properties = {}, Metadata }]) => ({
        logicalId,
        path: shorten(Metadata?.['aws:cdk:path'] ?? stack.paths.get(logicalId) ?? `${stack.name}/${logicalId}`),
        type: Type,
        properties: Properties,
      }));
  }

  #refuseUnsupported(): void {
    const unsupported = this.stacks.flatMap((stack) => this.#declared(stack)).filter(({ type }) => !IDENTITIES[type]);
    if (unsupported.length === 0) return;
    const types = [...new Set(unsupported.map(({ type }) => `'${type}'`))];
    throw new Error(
      `startLocal does not support these resources:${unsupported.map(({ type, path }) => `\n  ${type} at ${path}`).join('')}` +
        `\nTo run without them, pass ignoreResourceTypes: [${types.join(', ')}].`,
    );
  }

  #declaredOutputs(stack: Stack): [string, Json][] {
    const all = Object.entries<Json>(stack.template.Outputs ?? {});
    return all.filter(([, { Condition }]) => isEnabled(this.#scope(stack), Condition));
  }

  #output(stack: Stack, name: string): string {
    try {
      return String(resolve(this.#scope(stack), stack.template.Outputs[name].Value));
    } catch (error) {
      throw cannotRun(`the output ${name} of ${stack.name}`, error);
    }
  }

  #identity(stack: Stack, logicalId: string): Identity {
    const id = `${stack.name}/${logicalId}`;
    const known = this.#identities.get(id);
    if (known === 'naming') throw new Error(`the name of ${logicalId} depends on itself`);
    if (known) return known;
    const { Type, Properties } = stack.template.Resources[logicalId];
    this.#identities.set(id, 'naming');
    const identity = (IDENTITIES[Type] ?? anonymous)({
      stack,
      logicalId,
      endpoint: this.#options.endpoint,
      functionUrl: this.#options.functionUrl(stack, logicalId),
      property: (name) => resolve(this.#scope(stack), Properties?.[name]),
    });
    this.#identities.set(id, identity);
    return identity;
  }

  #scope(stack: Stack): Scope {
    return {
      stack,
      resource: (logicalId, attribute) => {
        const type = stack.template.Resources?.[logicalId]?.Type;
        if (!type) throw new Error(`it refers to ${logicalId}, which is not in the template`);
        const { name, arn, ref = name, attributes } = this.#identity(stack, logicalId);
        if (attribute === undefined) return ref;
        const value = attribute === 'Arn' ? arn : attributes?.[attribute];
        if (value !== undefined) return value;
        if (this.#options.ignoreResourceTypes.includes(type)) return `${name}.${attribute}`;
        throw new Error(`the attribute ${attribute} of ${logicalId} (${type}) is not available`);
      },
      importValue: (name) => {
        for (const other of this.stacks) {
          const exported = ([, { Export }]: [string, Json]): boolean =>
            resolve(this.#scope(other), Export?.Name) === name;
          const output = this.#declaredOutputs(other).find(exported);
          if (output) return this.#output(other, output[0]);
        }
        throw new Error(`it imports "${name}", which no stack in the assembly exports`);
      },
      stackOutput: (stackName, name) => {
        const other = this.stacks.find((candidate) => candidate.name === stackName);
        if (!other?.template.Outputs?.[name])
          throw new Error(`no stack ${stackName} in the assembly has the output ${name}`);
        return this.#output(other, name);
      },
    };
  }
}
