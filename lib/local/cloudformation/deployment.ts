import { Iam } from '../iam.js';
import { describeInert, UNKNOWN_TYPE, Unsupported } from '../inert.js';
import type { LocalInert } from '../types.js';
import { type Json, ServiceError } from '../wire.js';
import { NESTED_STACK, pathOf, type Stack, shorten } from './assembly.js';
import { IDENTITIES, type Identity, isCustom, PASSIVE_TYPES } from './identities.js';
import { resolve } from './intrinsics.js';
import { Resolver, type ResolverOptions } from './resolver.js';
import { placeholderIn, type Unknowns } from './unknowns.js';

export interface Resource extends Identity {
  readonly stack: Stack;
  readonly logicalId: string;
  readonly type: string;
  /** The construct path, without the `/Resource` that CDK gives a construct's own resource. */
  readonly path: string;
  readonly properties: Json;
  readonly attributes: Record<string, string>;
}

/** Properties that the runtime does not read, or in which an unknown value stops only the part that has it. */
const MAY_BE_UNKNOWN =
  /Tags|Description|Kms|SSE|Encryption|Vpc|FileSystem|Logg?(ing|Settings)|Throughput|Replicas|Lifecycle|Replication|Cors|Role$|Environment|Layers|Targets|Actions|Notification|Variables|^Subscription|^Endpoint|^Value$|SecretString|Polic(y|ies)(Document|Arns)?$/;
/** Types whose resources share one namespace here, though not across accounts and Regions on AWS. */
const NAMED_ONCE =
  /^AWS::(DynamoDB::\w+|SQS::Queue|S3::Bucket|Lambda::Function|SSM::Parameter|SecretsManager::Secret)$/;

export function cannotRun(path: string, error: unknown): Error {
  const reason = error instanceof Error ? error.message : String(error);
  return new Error(`The local runtime cannot run ${path}: ${reason.replace(/\.?$/, '.')}`, { cause: error });
}

/** The stacks' resources and outputs, with names given and references resolved, and what of them does not run. */
export class Deployment {
  readonly resources: Resource[] = [];
  readonly outputs: Record<string, Record<string, string>> = {};
  readonly unknowns: Unknowns;
  readonly iam: Iam;
  readonly #resolver: Resolver;
  readonly #stopped = new Map<Resource, LocalInert>();
  readonly #notes: LocalInert[] = [];
  readonly #byArn = new Map<string, Resource>();

  constructor(
    readonly stacks: readonly Stack[],
    readonly options: ResolverOptions,
  ) {
    this.#resolver = new Resolver(stacks, options);
    this.unknowns = this.#resolver.unknowns;
    for (const stack of stacks) {
      for (const logicalId of this.#declared(stack)) {
        try {
          this.#add(stack, logicalId);
        } catch (error) {
          throw cannotRun(pathOf(stack, logicalId), error);
        }
      }
      const outputs = Object.entries<Json>(stack.template.Outputs ?? {})
        .filter(([, output]) => this.#resolver.exists(stack, output) === true)
        .map(([name]) => [name, this.#resolver.output(stack, name)]);
      if (!stack.parent || outputs.length > 0) this.outputs[stack.name] = Object.fromEntries(outputs);
    }
    this.iam = new Iam(this);
  }

  /** What does not run, then the unknown values that the rest would use. */
  get inert(): LocalInert[] {
    const inUse = this.resources.filter(({ type }) => IDENTITIES[type] && !PASSIVE_TYPES.has(type));
    const lookups = [...new Set(this.stacks.flatMap(({ missingLookups = [] }) => missingLookups))];
    const reason =
      'the CDK put a dummy value in its place. Run "cdk synth" with credentials, which saves it in cdk.context.json';
    return [
      ...this.#stopped.values(),
      ...this.#notes,
      ...this.unknowns.in([inUse.map(({ properties }) => properties), this.outputs]),
      ...lookups.map((path) => ({ path, type: 'lookup', reason })),
    ];
  }

  /** The resources of these types that run. */
  ofType(...types: string[]): Resource[] {
    return this.resources.filter((resource) => types.includes(resource.type) && this.runs(resource));
  }

  runs(resource: Resource): boolean {
    return !this.#stopped.has(resource);
  }

  /** Makes something of a resource, unless it is inert. It becomes so if `make` throws `Unsupported`. */
  attempt<T>(resource: Resource, make: (resource: Resource) => T): T | undefined {
    try {
      return this.runs(resource) ? make(resource) : undefined;
    } catch (error) {
      if (error instanceof Unsupported) this.#stop(resource, error.message);
      // A placeholder can stand where a list or an object belongs.
      else if (error instanceof TypeError && placeholderIn(resource.properties))
        this.#stop(resource, this.needs(resource.properties));
      else throw cannotRun(resource.path, error);
      return undefined;
    }
  }

  /** Attempts each resource of a type. */
  build<T>(type: string, make: (resource: Resource) => T): T[] {
    return this.ofType(type).flatMap((resource) => this.attempt(resource, make) ?? []);
  }

  /** Lists a part of a resource as inert, while the rest of it runs. */
  note({ path, type }: Resource, reason: string): void {
    this.#notes.push({ path, type, reason });
  }

  /** Notes a target that nothing here will hear from. One that is in the app is listed by itself. */
  noteTarget(source: Resource, arn: string): void {
    if (!this.byArn(arn) && !placeholderIn(arn)) this.note(source, `its target ${arn} does not run here`);
  }

  /** The first of these names that `values` has. */
  value(...names: string[]): string | undefined {
    return this.#resolver.value(...names);
  }

  /** Refuses to answer a call with a placeholder. */
  requireKnown<T>(answer: T): T {
    const [unknown] = this.unknowns.in(answer);
    if (unknown) throw new ServiceError('UnsupportedOperation', describeInert(unknown));
    return answer;
  }

  /** Says which unknown value a piece of a template needs, and how to give it. */
  needs(value: Json): string {
    const [{ path, type, reason }] = this.unknowns.in(value) as [LocalInert];
    return `it needs the ${type} ${path}, and ${reason}`;
  }

  byArn(arn: string): Resource | undefined {
    return this.#byArn.get(arn);
  }

  /** The resource with this ARN, if it runs. */
  runsAt(arn: string): Resource | undefined {
    const resource = this.byArn(arn);
    return resource && this.runs(resource) ? resource : undefined;
  }

  /** The error for a resource that depends on something which does not run. */
  lacks(what: string, arn: string): Unsupported {
    if (placeholderIn(arn)) return new Unsupported(this.needs(arn));
    const resource = this.byArn(arn);
    return new Unsupported(
      resource ? `its ${what} ${resource.path} is inert` : `its ${what} ${arn} is outside the app`,
    );
  }

  /** Why a request cannot be served, if it names an inert resource or carries an unknown value. */
  explain(request: string): string | undefined {
    const names = (name: string): boolean =>
      new RegExp(`(^|[^\\w-])${name.replace(/\W/g, '\\$&')}([^\\w-]|$)`).test(request);
    const inert = this.unknowns.in(request)[0] ?? [...this.#stopped].find(([{ name }]) => names(name))?.[1];
    return inert && describeInert(inert);
  }

  /** Finds a resource by its path, inert or not. */
  find(path: string, ...types: string[]): Resource {
    const candidates = this.resources.filter(({ type }) => types.length === 0 || types.includes(type));
    const found = candidates.find((resource) => resource.path === shorten(String(path)));
    if (found) return found;
    const known = candidates.map((resource) => `\n  ${resource.path}`).sort();
    throw new Error(
      `No ${types[0] ?? 'resource'} has the construct path "${path}". Known paths:${known.join('') || ' none'}`,
    );
  }

  whyInert(resource: Resource): string | undefined {
    const inert = this.#stopped.get(resource);
    return inert && describeInert(inert);
  }

  /** Leaves out ignored types, and the providers of custom resources that need none here. */
  #declared({ template }: Stack): string[] {
    const all = Object.entries<Json>(template.Resources ?? {});
    const ignored = (type: string): boolean => this.options.ignoreResourceTypes.includes(type);
    const providers = all
      .filter(([, { Type }]) => ignored(Type) || IDENTITIES[Type])
      .map(([, { Properties }]) => Properties?.ServiceToken?.['Fn::GetAtt']?.[0]);
    return all.filter(([id, { Type }]) => !providers.includes(id) && !ignored(Type)).map(([id]) => id);
  }

  #add(stack: Stack, logicalId: string): void {
    const declared = stack.template.Resources[logicalId];
    const exists = this.#resolver.exists(stack, declared);
    if (exists === false) return;
    const resource = {
      attributes: {},
      ...this.#resolver.identity(stack, logicalId),
      stack,
      logicalId,
      type: declared.Type ?? 'Fn::ForEach',
      path: pathOf(stack, logicalId),
      properties: {},
    };
    let obstacle: string | undefined;
    try {
      resource.properties = resolve(this.#resolver.scope(stack), declared.Properties ?? {});
      obstacle = exists === true ? this.#obstacle(resource) : this.needs(exists);
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      obstacle = error.message;
    }
    if (obstacle) this.#stop(resource, obstacle);
    this.resources.push(resource);
    // A function URL goes by its function's ARN, and a log group is a target without the `:*`.
    const arn = resource.arn.replace(/:\*$/, '');
    if (resource.type !== 'AWS::Lambda::Url' && !this.#byArn.has(arn)) this.#byArn.set(arn, resource);
  }

  #obstacle({ stack, logicalId, type, path, name, properties }: Resource): string | undefined {
    if (PASSIVE_TYPES.has(type) || type.startsWith('AWS::IAM::')) return undefined;
    if (!IDENTITIES[type]) {
      if (!isCustom(type)) return UNKNOWN_TYPE;
      if (this.options.customResults.has(path)) return undefined;
      return `custom resources do not run. ${this.options.advice.standIn(path)}`;
    }
    if (type === NESTED_STACK) {
      const found = this.stacks.some(({ parent }) => parent?.stack === stack && parent.logicalId === logicalId);
      return found ? undefined : 'its template is not in the assembly';
    }
    // A function's code is judged later, since it may have a stand-in.
    const read = Object.entries(properties).filter(
      ([key]) => key !== 'Code' && (key === 'RedrivePolicy' || !MAY_BE_UNKNOWN.test(key)),
    );
    if (placeholderIn(read)) return this.needs(read);
    const service = (other: string): string | undefined => other.split('::')[1];
    const first =
      NAMED_ONCE.test(type) &&
      this.resources.find(
        (other) => other.name === name && NAMED_ONCE.test(other.type) && service(other.type) === service(type),
      );
    return first ? `it has the name of ${first.path}, which gets the calls for both` : undefined;
  }

  #stop(resource: Resource, reason: string): void {
    this.#stopped.set(resource, { path: resource.path, type: resource.type, reason });
  }
}
