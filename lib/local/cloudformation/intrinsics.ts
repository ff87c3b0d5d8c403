import { Unsupported } from '../inert.js';
import { isObject, type Json } from '../wire.js';
import type { Stack } from './assembly.js';
import { placeholderIn } from './unknowns.js';

export interface Scope {
  readonly stack: Stack;
  /** The answer to Ref, or with `attribute` to GetAtt. */
  resource(logicalId: string, attribute?: string): Json;
  parameter(name: string): Json;
  /** For what a mapping lacks, as one by account does for the account of a stack with no `env`. */
  missingEntry(name: string): string;
  importValue(name: string): string;
  stackOutput(stackName: string, outputName: string): string;
  /** Replaces what a finished text still refers to: dynamic references, and the hosts of APIs. */
  finish(text: string): string;
}

/** Whether a condition holds, or the placeholder of the unknown value that would decide it. */
export function isEnabled(scope: Scope, condition: string | undefined): boolean | string {
  if (condition === undefined) return true;
  const definition = scope.stack.template.Conditions?.[condition];
  if (definition === undefined) throw new Error(`the condition ${condition} is not defined`);
  return evaluate(scope, definition);
}

function evaluate(scope: Scope, condition: Json): boolean | string {
  const [name, args] = isObject(condition) ? (Object.entries(condition)[0] as [string, Json]) : [];
  switch (name) {
    case 'Condition':
      return isEnabled(scope, args);
    case 'Fn::Not': {
      const inner = evaluate(scope, args[0]);
      return typeof inner === 'string' ? inner : !inner;
    }
    case 'Fn::And':
    case 'Fn::Or': {
      const deciding = name === 'Fn::Or';
      const parts: (boolean | string)[] = args.map((part: Json) => evaluate(scope, part));
      return parts.includes(deciding) ? deciding : (placeholderIn(parts) ?? !deciding);
    }
    default: {
      const [left, right] = resolve(scope, name === 'Fn::Equals' ? args : [condition, true]);
      return String(left) === String(right) || (placeholderIn([left, right]) ?? false);
    }
  }
}

function ref(scope: Scope, name: string): Json {
  const { account, region, name: stackName, template } = scope.stack;
  const pseudo: Record<string, Json> = {
    'AWS::AccountId': account,
    'AWS::Region': region,
    'AWS::Partition': 'aws',
    'AWS::URLSuffix': 'amazonaws.com',
    'AWS::StackName': stackName,
    'AWS::StackId': stackId(scope.stack),
    'AWS::NotificationARNs': [],
    'AWS::NoValue': undefined,
  };
  if (Object.hasOwn(pseudo, name)) return pseudo[name];
  return template.Parameters?.[name] ? scope.parameter(name) : scope.resource(name);
}

export function stackId({ region, account, name }: Stack): string {
  return `arn:aws:cloudformation:${region}:${account}:stack/${name}/00000000-0000-0000-0000-000000000000`;
}

function getAtt(scope: Scope, path: string): Json {
  const [logicalId, ...attribute] = path.split('.');
  return scope.resource(logicalId as string, attribute.join('.'));
}

function subnets(block: string, count: number, hostBits: number): string[] {
  const octets = /^(\d+)\.(\d+)\.(\d+)\.(\d+)\//.exec(block)?.slice(1);
  if (!octets) throw new Unsupported('Fn::Cidr is supported only for IPv4');
  const first = Buffer.from(octets.map(Number)).readUInt32BE();
  return Array.from({ length: count }, (_, index) => {
    const address = first + index * 2 ** hostBits;
    return `${[24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join('.')}/${32 - hostBits}`;
  });
}

/** What is worked out from an unknown value is unknown. Such a list is the placeholder itself. */
const FUNCTIONS: Record<string, (args: Json, scope: Scope) => Json> = {
  Ref: (name, scope) => ref(scope, name),
  'Fn::GetAtt': (path, scope) => getAtt(scope, Array.isArray(path) ? path.join('.') : path),
  'Fn::Join': ([separator, parts]) => (Array.isArray(parts) ? parts.join(separator) : parts),
  'Fn::Split': ([separator, text]) => (placeholderIn(text) ? text : text.split(separator)),
  'Fn::Select': ([index, list]) => {
    const member = Array.isArray(list) ? (list[index] ?? placeholderIn(index)) : list;
    if (member === undefined) throw new Unsupported(`Fn::Select has no element ${index} in ${JSON.stringify(list)}`);
    return member;
  },
  'Fn::Length': (list) => (Array.isArray(list) ? list.length : list),
  'Fn::Base64': (text) => placeholderIn(text) ?? Buffer.from(text).toString('base64'),
  'Fn::ToJsonString': (value) => JSON.stringify(value),
  'Fn::GetAZs': (region, { stack }) => [...'abc'].map((zone) => (region || stack.region) + zone),
  'Fn::Cidr': (args) => placeholderIn(args) ?? subnets(args[0], Number(args[1]), Number(args[2])),
  'Fn::FindInMap': ([map, first, second, fallback], scope) => {
    const found = scope.stack.template.Mappings?.[map]?.[first]?.[second];
    const value = found ?? placeholderIn([map, first, second]) ?? fallback?.DefaultValue;
    return value ?? scope.missingEntry(`${map}.${first}.${second}`);
  },
  'Fn::ImportValue': (name, scope) => placeholderIn(name) ?? scope.importValue(name),
  'Fn::GetStackOutput': ({ StackName, OutputName }, scope) => scope.stackOutput(StackName, OutputName),
  'Fn::Sub': (args, scope) => {
    const [text, variables = {}] = Array.isArray(args) ? args : [args];
    return text.replace(/\$\{([^}]+)\}/g, (_match: string, name: string) => {
      if (name.startsWith('!')) return `\${${name.slice(1)}}`;
      return variables[name] ?? (name.includes('.') ? getAtt(scope, name) : ref(scope, name));
    });
  },
};

/** Replaces the intrinsic functions in a piece of a template with their values. */
export function resolve(scope: Scope, value: Json): Json {
  if (typeof value === 'string') return scope.finish(value);
  if (Array.isArray(value))
    return value.map((member) => resolve(scope, member)).filter((member) => member !== undefined);
  if (!isObject(value)) return value;

  const entries = Object.entries(value);
  const [name = '', args] = entries.length === 1 ? (entries[0] as [string, Json]) : [];
  if (name === 'Fn::If') {
    const holds = isEnabled(scope, args[0]);
    return typeof holds === 'string' ? holds : resolve(scope, args[holds ? 1 : 2]);
  }
  if (name === 'Ref' || name.startsWith('Fn::')) {
    const apply = FUNCTIONS[name];
    if (!apply) throw new Unsupported(`${name} is not supported`);
    const result = apply(resolve(scope, args), scope);
    return typeof result === 'string' ? scope.finish(result) : result;
  }
  return Object.fromEntries(
    entries.map(([key, member]) => [key, resolve(scope, member)]).filter(([, member]) => member !== undefined),
  );
}
