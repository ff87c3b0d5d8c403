import { Unsupported } from '../inert.js';
import { secretText } from '../secrets/secret.js';
import type { Advice } from '../types.js';
import { type Json, tryParse } from '../wire.js';
import { NESTED_STACK, pathOf, type Stack } from './assembly.js';
import { apiId, IDENTITIES, type Identity, inertIdentity, isCustom } from './identities.js';
import { isEnabled, resolve, type Scope, stackId } from './intrinsics.js';
import { placeholderIn, Unknowns } from './unknowns.js';

/** What a custom resource's stand-in returned. */
export interface CustomResult {
  readonly PhysicalResourceId?: string;
  readonly Data?: Record<string, Json>;
}

export interface ResolverOptions {
  readonly endpoint: string;
  readonly advice: Advice;
  readonly ignoreResourceTypes: readonly string[];
  readonly values: Readonly<Record<string, string>>;
  /** The loopback URLs of APIs and function URLs, by their `apiId`. */
  readonly urls: ReadonlyMap<string, string>;
  /** By construct path. */
  readonly customResults: ReadonlyMap<string, CustomResult>;
}

const DYNAMIC_REFERENCE = /\{\{resolve:(ssm|ssm-secure|secretsmanager):([^{}]+)\}\}/g;
const API_HOST = /https:\/\/(\w+)\.execute-api\.[\w-]+\.amazonaws\.com/g;
const WORKING = Symbol('working');

/** Answers what templates ask of each other and of the account: names, attributes, parameters, imports and secrets. */
export class Resolver {
  readonly unknowns = new Unknowns();
  readonly #answers = new Map<string, Json>();

  constructor(
    private readonly stacks: readonly Stack[],
    private readonly options: ResolverOptions,
  ) {}

  scope(stack: Stack): Scope {
    return {
      stack,
      resource: (logicalId, attribute) => this.#reference(stack, logicalId, attribute),
      parameter: (name) => this.#parameter(stack, name),
      missingEntry: (name) => this.#given(name, 'mapping entry', 'the template does not have it'),
      importValue: (name) => this.#import(stack, name),
      stackOutput: (stackName, name) => {
        const other = this.stacks.find((candidate) => candidate.name === stackName);
        if (other?.template.Outputs?.[name]) return this.output(other, name);
        return this.#given(`${stackName}.${name}`, 'output', 'no stack in the app has it');
      },
      finish: (text) =>
        text
          .replace(DYNAMIC_REFERENCE, (_match, service, rest) =>
            service === 'secretsmanager' ? this.#secret(rest) : this.#ssm(rest.replace(/:\d+$/, '')),
          )
          .replace(API_HOST, (host, id) => this.options.urls.get(id) ?? host),
    };
  }

  /** Whether a resource or an output exists, or the placeholder of the value that would decide it. */
  exists(stack: Stack, { Condition }: Json): boolean | string {
    const { parent } = stack;
    const outer = !parent || this.exists(parent.stack, parent.stack.template.Resources[parent.logicalId]);
    return outer === true ? isEnabled(this.scope(stack), Condition) : outer;
  }

  identity(stack: Stack, logicalId: string): Identity {
    return this.#once(`the name of ${logicalId} in ${stack.name}`, () => {
      const { Type } = stack.template.Resources[logicalId];
      return (IDENTITIES[Type] ?? inertIdentity)({
        stack,
        logicalId,
        type: String(Type),
        endpoint: this.options.endpoint,
        url: this.options.urls.get(apiId({ stack, logicalId })),
        property: (name) => this.#property(stack, logicalId, name),
      });
    });
  }

  output(stack: Stack, name: string): string {
    const path = `${stack.name}.${name}`;
    return this.#once(`the output ${path}`, () =>
      String(this.#resolve(stack, stack.template.Outputs[name].Value, path)),
    );
  }

  /** What cannot be worked out becomes an unknown value, so that it stops only what depends on it. */
  #resolve(stack: Stack, value: Json, path: string): Json {
    try {
      return resolve(this.scope(stack), value);
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      return this.#given(path, 'value', error.message);
    }
  }

  #property(stack: Stack, logicalId: string, name: string): Json {
    const value = stack.template.Resources[logicalId].Properties?.[name];
    return this.#resolve(stack, value, `${pathOf(stack, logicalId)}.${name}`);
  }

  #once<T>(what: string, work: () => T): T {
    if (this.#answers.get(what) === WORKING) throw new Unsupported(`${what} depends on itself`);
    if (this.#answers.has(what)) return this.#answers.get(what);
    this.#answers.set(what, WORKING);
    try {
      const answer = work();
      this.#answers.set(what, answer);
      return answer;
    } catch (error) {
      this.#answers.delete(what);
      throw error;
    }
  }

  /** The first of these names that `values` has. */
  value(...names: string[]): string | undefined {
    const { values } = this.options;
    const name = names.find((candidate) => Object.hasOwn(values, candidate));
    return name === undefined ? undefined : values[name];
  }

  /** The user's value, or else a placeholder. */
  #given(name: string, type: string, why: string): string {
    const reason = `${why}. ${this.options.advice.value(name)}`;
    return this.value(name) ?? this.unknowns.add({ path: name, type, reason });
  }

  #reference(stack: Stack, logicalId: string, attribute: string | undefined): Json {
    const type = stack.template.Resources?.[logicalId]?.Type;
    if (!type) throw new Unsupported(`it refers to ${logicalId}, which is not in the template`);
    const path = pathOf(stack, logicalId);
    const { name, arn, ref = name, attributes } = this.identity(stack, logicalId);
    const result = this.options.customResults.get(path);
    const nested =
      type === NESTED_STACK &&
      this.stacks.find(({ parent }) => parent?.stack === stack && parent.logicalId === logicalId);
    if (attribute === undefined) return nested ? stackId(nested) : (result?.PhysicalResourceId ?? ref);

    const key = `${path}.${attribute}`;
    if (nested) return this.output(nested, attribute.replace('Outputs.', ''));
    if (type === 'AWS::SSM::Parameter' && attribute === 'Value') return this.#ssm(name);
    if (type === 'Custom::CrossRegionExportReader') return this.#crossRegionExport(attribute);
    const ignored = this.options.ignoreResourceTypes.includes(type);
    const known = this.value(key) ?? result?.Data?.[attribute] ?? attributes?.[attribute];
    if (known !== undefined) return known;
    if (ignored) return attribute === 'Arn' ? arn : `${name}.${attribute}`;
    if (isCustom(type)) return this.#given(key, 'attribute', 'no stand-in for the custom resource returned it');
    const kind = type.split('::').at(-1);
    if (attribute === 'Arn' || attribute === `${kind}Arn`) return arn;
    if (['Id', 'Name', `${kind}Id`, `${kind}Name`].includes(attribute)) return name;
    return this.#given(key, 'attribute', 'only a deployment would give it');
  }

  #parameter(stack: Stack, name: string): Json {
    const { Type, Default } = stack.template.Parameters[name];
    const { parent } = stack;
    const passed = parent?.stack.template.Resources[parent.logicalId].Properties.Parameters?.[name];
    const stated = (parent && resolve(this.scope(parent.stack), passed)) ?? Default;
    const fromTemplate = (): string => {
      if (stated === undefined) return this.#given(name, 'parameter', 'it has no default');
      return Type.startsWith('AWS::SSM::Parameter::Value')
        ? (placeholderIn(stated) ?? this.#ssm(stated))
        : String(stated);
    };
    // A nested stack gets its parameters from its parent.
    const text = (parent ? undefined : this.value(`${stack.name}.${name}`, name)) ?? fromTemplate();
    if (!/List/.test(Type) || placeholderIn(text)) return text;
    return text.split(',').map((member) => member.trim());
  }

  #import(importer: Stack, name: string): string {
    const near = ({ account, region }: Stack): number =>
      Number(account === importer.account && region === importer.region);
    const exported = (): string | undefined => {
      for (const stack of this.stacks.toSorted((a, b) => near(b) - near(a))) {
        for (const [id, output] of Object.entries<Json>(stack.template.Outputs ?? {})) {
          const exportName = (): Json => this.exists(stack, output) && resolve(this.scope(stack), output.Export.Name);
          if (output.Export && this.#unlessCircular(`the export ${id} of ${stack.name}`, exportName) === name) {
            return this.output(stack, id);
          }
        }
      }
      return undefined;
    };
    return this.value(name) ?? exported() ?? this.#given(name, 'import', 'no stack in the app exports it');
  }

  /** The CDK passes a reference to another Region through an SSM parameter, which a custom resource writes. */
  #crossRegionExport(name: string): Json {
    for (const stack of this.stacks) {
      for (const { Properties } of Object.values<Json>(stack.template.Resources ?? {})) {
        const value = Properties?.WriterProps?.exports?.[name];
        if (value !== undefined) return resolve(this.scope(stack), value);
      }
    }
    return this.#ssm(name);
  }

  /** A search looks at every name, also that of the resource which asks. */
  #unlessCircular<T>(what: string, work: () => T): T | undefined {
    return this.#answers.get(what) === WORKING ? undefined : this.#once(what, work);
  }

  #named(type: string, nameOrArn: string): [stack: Stack, logicalId: string] | undefined {
    for (const stack of this.stacks) {
      for (const [id, resource] of Object.entries<Json>(stack.template.Resources ?? {})) {
        if (resource.Type !== type || this.#answers.get(`the name of ${id} in ${stack.name}`) === WORKING) continue;
        const { name, arn } = this.identity(stack, id);
        const names = [name, arn, arn.replace(/-\w{6}$/, '')];
        if (names.includes(nameOrArn) && this.exists(stack, resource) === true) return [stack, id];
      }
    }
    return undefined;
  }

  #ssm(name: string): string {
    const found = this.#named('AWS::SSM::Parameter', name);
    if (!found) return this.#given(name, 'SSM parameter', 'no stack in the app makes it');
    const stated = (): string => this.#once(`the value of ${name}`, () => this.#property(...found, 'Value'));
    return this.value(name, pathOf(...found)) ?? stated();
  }

  /** `reference` is the id, and then optionally `:SecretString:key:stage:version`. */
  #secret(reference: string): string {
    const parts = reference.split(':');
    const id = parts.splice(0, reference.startsWith('arn:') ? 7 : 1).join(':');
    const found = this.#named('AWS::SecretsManager::Secret', id);
    const name = found ? this.identity(...found).name : id.replace(/^arn:.*:secret:/, '');
    const stated = (): string => {
      if (!found) return placeholderIn(id) ?? this.#given(name, 'secret', 'no stack in the app makes it');
      return secretText(
        name,
        this.#property(...found, 'SecretString'),
        this.#property(...found, 'GenerateSecretString'),
      );
    };
    const text = this.value(name, id, found ? pathOf(...found) : id) ?? stated();
    const [, key] = parts;
    if (!key) return text;
    return String(
      tryParse(text)?.[key] ??
        placeholderIn(text) ??
        this.#given(`${name}:${key}`, 'secret', 'the secret has no such key'),
    );
  }
}
