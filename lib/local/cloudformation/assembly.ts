import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { DEFAULT_ACCOUNT, DEFAULT_REGION, type Json, tryParse } from '../wire.js';

export const NESTED_STACK = 'AWS::CloudFormation::Stack';

export interface Stack {
  readonly name: string;
  readonly account: string;
  readonly region: string;
  readonly template: Json;
  /** Construct paths by logical id. */
  readonly paths: Map<string, string>;
  /** The local file or folder that stands for an S3 key in the template. */
  asset(key: string): string | undefined;
  /** Of a nested stack: the resource that declares it. */
  readonly parent?: { readonly stack: Stack; readonly logicalId: string };
  /** The context lookups that the CDK answered with dummy values. */
  readonly missingLookups?: readonly string[];
}

type Construct = [logicalId: string, path: string];

/** The decoder drops a byte order mark. */
const readJson = (file: string): Json => tryParse(new TextDecoder().decode(readFileSync(file)));

/** A stack and those nested in it. `constructs` has the paths of them all, and their logical ids can be the same. */
function withNested(outer: Omit<Stack, 'paths'>, constructs: Construct[]): Stack[] {
  const paths = new Map<string, string>();
  const stack = { ...outer, paths };
  let own = constructs;
  const nested = Object.entries<Json>(outer.template.Resources ?? {}).flatMap(([logicalId, { Type, Properties }]) => {
    const key = Type === NESTED_STACK && /([^/"]+\.(?:json|template))"/.exec(JSON.stringify(Properties?.TemplateURL));
    const file = key && outer.asset(key[1] as string);
    if (!file) return [];
    const path = constructs.find(([id]) => id === logicalId)?.[1].replace(/\.NestedStack\/[^/]+$/, '');
    const inside = (construct: Construct): boolean => construct[1].startsWith(`${path}/`);
    own = own.filter((construct) => !inside(construct));
    const { account, region, asset } = outer;
    const name = `${outer.name}-${logicalId}`;
    const template = readJson(file);
    return withNested(
      { name, account, region, asset, template, parent: { stack, logicalId } },
      constructs.filter(inside),
    );
  });
  for (const [logicalId, path] of own) paths.set(logicalId, path);
  return [stack, ...nested];
}

/** A template with no assembly. Its stack is named after the file, and what it takes from S3 lies beside it. */
function readTemplate(file: string): Omit<Stack, 'paths'> {
  const template = readJson(file);
  if (!template?.Resources) throw new Error(`${resolve(file)} is not a CloudFormation template in JSON.`);
  return {
    name: basename(file).split('.')[0] as string,
    account: DEFAULT_ACCOUNT,
    region: DEFAULT_REGION,
    template,
    asset: (key) => [key, basename(key)].map((name) => resolve(dirname(file), name)).find(existsSync),
  };
}

/** Reads the stacks of a cloud assembly, with its stages, or of a template. `taken` has the names in use. */
function readSource(source: string, taken: Set<string>): Stack[] {
  // Stacks in different accounts or Regions can have one name.
  const unique = (name: string): string => {
    let free = name;
    for (let copy = 2; taken.has(free); copy++) free = `${name}-${copy}`;
    taken.add(free);
    return free;
  };
  if (existsSync(source) && statSync(source).isFile()) {
    const stack = readTemplate(source);
    return withNested({ ...stack, name: unique(stack.name) }, []);
  }
  if (!existsSync(join(source, 'manifest.json'))) {
    throw new Error(`${resolve(source)} has no manifest.json. Run "cdk synth" to write an assembly.`);
  }
  const read = (file: string): Json => JSON.parse(readFileSync(join(source, file), 'utf8'));
  const manifest = read('manifest.json');
  const artifacts = Object.entries<Json>(manifest.artifacts ?? {});

  const assets = new Map<string, string>();
  for (const [, { type, properties }] of artifacts) {
    if (type !== 'cdk:asset-manifest') continue;
    for (const { source: file, destinations } of Object.values<Json>(read(properties.file).files ?? {})) {
      if (!file.path) continue;
      for (const { objectKey } of Object.values<Json>(destinations)) {
        // A synthesizer's bucket prefix is part of the key, and of a nested stack's URL only the last part is read.
        for (const key of [objectKey, basename(objectKey)]) assets.set(key, resolve(source, file.path));
      }
    }
  }

  return artifacts.flatMap(([id, artifact]): Stack[] => {
    const { type, properties, environment = '', metadata, additionalMetadataFile } = artifact;
    if (type === 'cdk:cloud-assembly') return readSource(join(source, properties.directoryName), taken);
    if (type !== 'aws:cloudformation:stack') return [];

    const allMetadata = { ...metadata, ...(additionalMetadataFile && read(additionalMetadataFile)) };
    const constructs = Object.entries<Json[]>(allMetadata).flatMap(([path, entries]) =>
      entries.filter((entry) => entry.type === 'aws:cdk:logicalId').map(({ data }): Construct => [data, path.slice(1)]),
    );
    const [account, region] = environment.replace('aws://', '').split('/');
    const known = (value: string | undefined): string | undefined => (value?.startsWith('unknown') ? undefined : value);
    const stack = {
      name: unique(properties.stackName ?? id),
      account: known(account) || DEFAULT_ACCOUNT,
      region: known(region) || DEFAULT_REGION,
      template: read(properties.templateFile),
      asset: (key: string) => assets.get(key),
      missingLookups: manifest.missing?.map(({ key }: Json) => key),
    };
    return withNested(stack, constructs);
  });
}

export function readStacks(sources: readonly string[]): [Stack, ...Stack[]] {
  const taken = new Set<string>();
  const [first, ...others] = sources.flatMap((source) => readSource(source, taken));
  if (!first) throw new Error('The assembly has no stacks. Add one to the app.');
  return [first, ...others];
}

/** Leaves out the `/Resource` that CDK gives a construct's own resource. */
export const shorten = (path: string): string => path.replace(/^\//, '').replace(/\/(Resource|Default)$/, '');

export function pathOf({ name, template, paths }: Stack, logicalId: string): string {
  const recorded = template.Resources[logicalId].Metadata?.['aws:cdk:path'];
  return shorten(recorded ?? paths.get(logicalId) ?? `${name}/${logicalId}`);
}
