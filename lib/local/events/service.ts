import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Deployment } from '../cloudformation/deployment.js';
import { busName } from '../cloudformation/identities.js';
import type { Courier } from '../courier.js';
import type { Permission } from '../iam.js';
import type { Context, Deployed, Request, Service } from '../service.js';
import type { LocalEvent, LocalEventInput } from '../types.js';
import { invalid, isObject, type Json, ServiceError, tryParse, unsupportedAction } from '../wire.js';
import { deliver } from './delivery.js';
import { keepDetail } from './event-text.js';
import { Rule } from './rule.js';

const MAX_ENTRIES = 10;
const MAX_REQUEST_BYTES = 1_048_576;

function entrySize({ Source, DetailType, Detail, Resources = [], Time }: Json): number {
  const texts: string[] = [Source ?? '', DetailType ?? '', Detail ?? '', ...Resources];
  return texts.reduce((total, text) => total + Buffer.byteLength(text), Time === undefined ? 0 : 14);
}

const missingField = (entry: Json): string | undefined =>
  ['Source', 'DetailType', 'Detail'].find((name) => !entry[name]);

function entryProblem(entry: Json, detail: Json): [code: string, message: string] | undefined {
  const missing = missingField(entry);
  if (missing)
    return ['InvalidArgument', `Parameter ${missing} is not valid. Reason: ${missing} is a required argument.`];
  if (entry.DetailType.length > 128) return ['InvalidArgument', 'Parameter DetailType is longer than 128 characters.'];
  if (entry.Source.length > 256) return ['InvalidArgument', 'Parameter Source is longer than 256 characters.'];
  if (entry.Source.startsWith('aws.')) return ['NotAuthorizedForSourceException', 'Not authorized for the source.'];
  return isObject(detail) ? undefined : ['MalformedDetail', 'Detail is malformed.'];
}

/** Whether a rule's target is a bus of the app, or one that it listens to. Every account and Region has a `default`. */
function isBusHere(arn: string, from: Rule, rules: Rule[], deployment: Deployment): boolean {
  const [, region, account, name] = /:([^:]*):([^:]*):event-bus\/(.*)$/.exec(arn) ?? [];
  if (!name) return false;
  if (name === 'default')
    return deployment.stacks.some((stack) => stack.region === region && stack.account === account);
  return deployment.byArn(arn) !== undefined || (name !== from.bus && rules.some(({ bus }) => bus === name));
}

export class EventsService implements Service, Deployed {
  rules: Rule[] = [];
  /** ARNs by name. A deleted bus keeps its ARN and its rules, so that creating it again restores it. */
  readonly #buses = new Map<string, string>();
  readonly #deleted = new Set<string>();
  #declared: string[] = [];

  constructor(
    private readonly context: Context,
    private readonly courier: Courier,
    /** How many times to deliver an event. */
    private readonly copies: (event: LocalEvent) => number,
  ) {}

  prepare(deployment: Deployment): () => void {
    const rules = deployment.build('AWS::Events::Rule', (resource) => {
      // One that is unchanged goes on as it was, or a rate would start again at every save.
      const same = ({ resource: { arn, properties } }: Rule): boolean =>
        arn === resource.arn && isDeepStrictEqual(properties, resource.properties);
      return this.rules.find(same) ?? new Rule(resource, this.context.clock.now());
    });
    for (const rule of rules) {
      for (const { settings } of rule.targets)
        if (!isBusHere(settings.Arn, rule, rules, deployment)) deployment.noteTarget(rule.resource, settings.Arn);
    }
    // A bus that the templates name and do not create is one that the stacks import.
    const mentioned = JSON.stringify(deployment.resources.map(({ properties }) => properties));
    const buses = [
      'default',
      ...deployment.ofType('AWS::Events::EventBus').map(({ arn }) => arn),
      ...(mentioned.match(/arn:aws:events:[\w-]+:\d+:event-bus\/[\w./-]+/g) ?? []),
      ...rules.map(({ resource }) => resource.properties.EventBusName ?? 'default'),
    ];
    return () => {
      for (const bus of this.#declared) this.#buses.delete(busName(bus));
      this.#declared = buses;
      for (const bus of buses) this.#addBus(bus);
      const added = rules.filter((rule) => !this.rules.includes(rule));
      this.rules = rules;
      for (const rule of added) this.#schedule(rule);
    };
  }

  /** Puts an event on a bus as AWS itself or a partner does, whatever its source. */
  emit({ source, 'detail-type': DetailType, detail, resources }: LocalEventInput, bus = 'default'): void {
    this.#accept(bus, this.#envelope(this.#busArn(bus), { Source: source, DetailType, Resources: resources }, detail));
  }

  #addBus(nameOrArn: string): void {
    const name = busName(nameOrArn);
    if (!this.#buses.has(name)) this.#buses.set(name, this.#busArn(nameOrArn));
  }

  /** EventBridge reports success for a bus that does not exist. */
  #accept(bus: string | undefined, event: LocalEvent, traceHeader?: string): void {
    if (!this.#exists(bus)) return;
    this.#route(busName(bus), event, traceHeader, this.copies(event), false);
    this.context.journal.events.add(event);
  }

  permissions({ action, input }: Request): Permission[] {
    if (action === 'PutEvents') {
      return (input.Entries ?? []).map((entry: Json) => ({
        action: 'events:PutEvents',
        resource: this.#busArn(entry.EventBusName),
        context: { 'events:source': entry.Source, 'events:detail-type': entry.DetailType },
      }));
    }
    if (action.endsWith('EventBus')) return [{ action: `events:${action}`, resource: this.#busArn(input.Name) }];
    const bus = this.#busArn(input.EventBusName);
    const resource = `${bus.replace(':event-bus/', ':rule/').replace(/\/default$/, '')}/${input.Name ?? input.Rule ?? '*'}`;
    return [{ action: `events:${action}`, resource }];
  }

  async call({ action, input, entryErrors }: Request): Promise<Json> {
    switch (action) {
      case 'PutEvents':
        return this.#putEvents(input.Entries, entryErrors);
      case 'DescribeEventBus':
        return { Name: this.#existingBus(input.Name), Arn: this.#busArn(input.Name) };
      case 'CreateEventBus':
        if (this.#exists(input.Name)) {
          throw new ServiceError('ResourceAlreadyExistsException', `Event bus ${input.Name} already exists.`);
        }
        this.#deleted.delete(input.Name);
        this.#addBus(input.Name);
        return { EventBusArn: this.#busArn(input.Name) };
      case 'DeleteEventBus':
        if (input.Name === 'default') throw invalid('Cannot delete event bus default.');
        this.#deleted.add(busName(input.Name));
        return {};
      case 'ListRules': {
        const bus = this.#existingBus(input.EventBusName);
        const found = this.rules.filter(
          (rule) => rule.bus === bus && rule.resource.name.startsWith(input.NamePrefix ?? ''),
        );
        return { Rules: found.map(describeRule) };
      }
      case 'DescribeRule':
        return describeRule(this.#rule(input.Name, input.EventBusName));
      case 'ListTargetsByRule':
        return { Targets: this.#rule(input.Rule, input.EventBusName).targets.map(({ settings }) => settings) };
      case 'EnableRule':
      case 'DisableRule':
        this.#rule(input.Name, input.EventBusName).enabled = action === 'EnableRule';
        return {};
      default:
        throw unsupportedAction('EventBridge', action);
    }
  }

  #putEvents(entries: Json, entryErrors: Request['entryErrors']): Json {
    if (!Array.isArray(entries) || entries.length < 1 || entries.length > MAX_ENTRIES) {
      throw invalid(
        `Value at 'entries' failed to satisfy constraint: Member must have length from 1 to ${MAX_ENTRIES}`,
      );
    }
    if (entries.reduce((total, entry) => total + entrySize(entry), 0) >= MAX_REQUEST_BYTES) {
      throw invalid('Total size of the entries in the request is over the limit.');
    }
    if (entries.every(missingField)) throw invalid('No entry has all of Source, DetailType and Detail.');
    const Entries = entries.map((entry, index) => {
      const detail = tryParse(entry.Detail ?? '');
      const injected = entryErrors?.[index];
      const problem = injected ? [injected, 'A fault failed this entry.'] : entryProblem(entry, detail);
      if (problem) return { ErrorCode: problem[0], ErrorMessage: problem[1] };
      const event = this.#envelope(this.#busArn(entry.EventBusName), entry, detail);
      keepDetail(event, entry.Detail);
      this.#accept(entry.EventBusName, event, entry.TraceHeader);
      return { EventId: event.id };
    });
    return { FailedEntryCount: Entries.filter(({ ErrorCode }) => ErrorCode).length, Entries };
  }

  #envelope(arn: string, { Source, DetailType, Resources = [], Time }: Json, detail: Json): LocalEvent {
    const [, , , region = '', account = ''] = arn.split(':');
    const time = new Date(Time === undefined ? this.context.clock.now() : Time * 1000)
      .toISOString()
      .replace(/\.\d+/, '');
    const id = randomUUID();
    return {
      version: '0',
      id,
      'detail-type': DetailType,
      source: Source,
      account,
      time,
      region,
      resources: Resources,
      detail,
    };
  }

  #route(bus: string, event: LocalEvent, traceHeader: string | undefined, copies: number, forwarded: boolean): void {
    for (const rule of this.rules) {
      if (rule.bus !== bus || !rule.enabled || !rule.matches(event)) continue;
      for (let copy = 0; copy < copies; copy++) this.#fire(rule, event, traceHeader, forwarded);
    }
  }

  #fire(rule: Rule, event: LocalEvent, traceHeader: string | undefined, forwarded: boolean): void {
    const forward = (busArn: string): boolean => {
      if (forwarded) throw invalid('An event that came from another bus is not forwarded again.');
      if (!isBusHere(busArn, rule, this.rules, this.context.deployment)) return false;
      const bus = this.#existingBus(busArn);
      // Buses of one name are one here, so the other's rules have had the event.
      if (bus !== rule.bus) this.#route(bus, event, traceHeader, 1, true);
      return true;
    };
    for (const target of rule.targets) {
      this.context.activity.background(
        deliver(this.context, this.courier, { rule, target, event, traceHeader, forward }),
      );
    }
  }

  /** The next firing counts from the present, so a jump over many firings makes only one. */
  #schedule(rule: Rule): void {
    const { clock } = this.context;
    if (!rule.nextFiring) return;
    clock.at(rule.nextFiring(clock.now()), () => {
      if (!this.rules.includes(rule)) return;
      const { arn } = rule.resource;
      const entry = { Source: 'aws.events', DetailType: 'Scheduled Event', Resources: [arn] };
      if (rule.enabled) this.#fire(rule, this.#envelope(arn, entry, {}), undefined, false);
      this.#schedule(rule);
    });
  }

  #busArn(nameOrArn = 'default'): string {
    if (nameOrArn.startsWith('arn:')) return nameOrArn;
    const { region, account } = this.context;
    return this.#buses.get(nameOrArn) ?? `arn:aws:events:${region}:${account}:event-bus/${nameOrArn}`;
  }

  #exists(nameOrArn: string | undefined): boolean {
    return this.#buses.has(busName(nameOrArn)) && !this.#deleted.has(busName(nameOrArn));
  }

  #existingBus(nameOrArn: string | undefined): string {
    if (this.#exists(nameOrArn)) return busName(nameOrArn);
    throw new ServiceError('ResourceNotFoundException', `Event bus ${busName(nameOrArn)} does not exist.`);
  }

  #rule(name: string, busNameOrArn: string | undefined): Rule {
    if (name?.includes('|')) {
      throw invalid(`"${name}" is a rule's Ref, which has the form bus|rule. Pass the two parts apart.`);
    }
    const bus = this.#existingBus(busNameOrArn);
    const rule = this.rules.find((candidate) => candidate.bus === bus && candidate.resource.name === name);
    if (rule) return rule;
    throw new ServiceError('ResourceNotFoundException', `Rule ${name} does not exist on EventBus ${bus}.`);
  }
}

function describeRule({ resource, bus, pattern, enabled }: Rule): Json {
  return {
    Name: resource.name,
    Arn: resource.arn,
    EventBusName: bus,
    EventPattern: pattern,
    ScheduleExpression: resource.properties.ScheduleExpression,
    Description: resource.properties.Description,
    State: enabled ? 'ENABLED' : 'DISABLED',
  };
}
