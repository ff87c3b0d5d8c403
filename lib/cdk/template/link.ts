import { isRecord } from '../../base/checks.js';
import { sha256 } from '../../base/hash.js';

export interface Template {
  readonly Description?: string;
  Parameters?: Record<string, { readonly Description?: string; readonly [key: string]: unknown }>;
  readonly Resources: Record<string, { DependsOn?: string[]; readonly Properties?: unknown }>;
  Outputs?: Record<
    string,
    { readonly Value: unknown; readonly Description?: string; readonly Export?: { Name: string } }
  >;
}

const LINK = 'Link';

/** A copy of `value` in which each object may have been replaced, the innermost first. */
function rewrite<T>(value: T, replace: (node: Record<string, unknown>) => unknown): T {
  return JSON.parse(JSON.stringify(value), (_key, node) => (isRecord(node) ? replace(node) : node));
}

/**
 * Turns the exports that join two stacks into one output and one parameter. Exports have names that a second copy
 * would clash on, and one that is in use cannot be changed, which stops a parent that updates both stacks.
 */
export function link(outbox: Template, consumers: Template): [Template, Template] {
  const outputs = Object.entries(outbox.Outputs ?? {});
  const exported = new Map(outputs.map(([id, { Export, Value }]) => [Export?.Name as unknown, { id, Value }]));
  const shared: { id: string; Value: unknown }[] = [];
  const linked = rewrite(consumers, (node) => {
    const output = node['Fn::ImportValue'] === undefined ? undefined : exported.get(node['Fn::ImportValue']);
    if (!output) return node;
    if (!shared.includes(output)) shared.push(output);
    return { 'Fn::Select': [shared.indexOf(output) + 1, { 'Fn::Split': [',', { Ref: LINK }] }] };
  });
  // Values are found by position, so a link from a template of another layout must be refused.
  const layout = sha256(shared.map(({ id }) => id).join()).slice(0, 8);
  linked.Parameters = {
    [LINK]: {
      Type: 'String',
      Description: "The output Link of the outbox's stack",
      AllowedPattern: `${layout},.+`,
      ConstraintDescription: 'must come from the outbox.json that was generated with this template. Deploy that first',
    },
    ...linked.Parameters,
  };
  const Outputs = {
    ...Object.fromEntries(outputs.filter(([name]) => !shared.some(({ id }) => id === name))),
    [LINK]: {
      Description: "For the parameter Link of the consumers' stack",
      Value: { 'Fn::Join': [',', [layout, ...shared.map(({ Value }) => Value)]] },
    },
  };
  return [{ ...outbox, Outputs }, linked];
}

/** The CDK also lists the dependencies that a reference implies, and cfn-lint fails on those. */
export function dropImpliedDependencies({ Resources }: Template): void {
  for (const resource of Object.values(Resources)) {
    const implied = new Set<unknown>();
    rewrite(resource.Properties ?? {}, (node) => implied.add(node.Ref ?? [node['Fn::GetAtt']].flat()[0]));
    const others = resource.DependsOn?.filter((id) => !implied.has(id));
    resource.DependsOn = others?.length ? others : undefined;
  }
}
