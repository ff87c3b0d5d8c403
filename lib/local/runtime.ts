import { cannotRun, type Deployment, type Resource } from './cloudformation/deployment.js';
import { CloudFormationService } from './cloudformation/service.js';
import { DynamoService } from './dynamodb/service.js';
import { Courier } from './events/delivery.js';
import { EventsService } from './events/service.js';
import { Faults, type FaultTargets } from './faults.js';
import { S3Service } from './fauxqs/s3-service.js';
import { SqsService } from './fauxqs/sqs-service.js';
import type { FauxqsThread } from './fauxqs/thread.js';
import { Gateway } from './gateway.js';
import type { LoopbackServer } from './http.js';
import { Iam } from './iam.js';
import { CodeFolders } from './lambda/code.js';
import { LambdaFunction } from './lambda/function.js';
import type { Mapping } from './lambda/mapping.js';
import { QueueMapping } from './lambda/queue-mapping.js';
import { LambdaService } from './lambda/service.js';
import { type SendReport, StreamMapping } from './lambda/stream-mapping.js';
import { serveFunctionUrl } from './lambda/url.js';
import type { Context } from './service.js';
import type { LocalEvent, LocalLogLine } from './types.js';

/** How often the passing of real time is noticed: a schedule, a visibility timeout, the end of a backoff. */
const TICK_MS = 100;
const HOUSEKEEPING_MS = 60_000;

export interface Observers {
  onLog(entry: LocalLogLine): void;
  onEvent(event: LocalEvent): void;
}

/** The services, wired as the templates say, and what keeps them moving. */
export class Runtime {
  readonly faults: Faults;
  readonly gateway: Gateway;
  readonly #iam: Iam;
  readonly #dynamodb: DynamoService;
  readonly #sqs: SqsService;
  readonly #events: EventsService;
  readonly #lambda: LambdaService;
  readonly #code = new CodeFolders();
  readonly #waking = new Set<unknown>();
  #ticker: NodeJS.Timeout | undefined;
  #housekeepingAt = 0;

  constructor(
    private readonly context: Context,
    private readonly deployment: Deployment,
    private readonly fauxqs: FauxqsThread,
    private readonly observers: Observers,
  ) {
    this.faults = new Faults(this.#faultTargets());
    this.gateway = new Gateway(context, this.faults);
    this.#iam = new Iam(deployment);
    this.#lambda = new LambdaService(context);
    this.#dynamodb = new DynamoService(context, () => this.#wake(StreamMapping));
    this.#sqs = new SqsService(context, fauxqs.queues, () => this.#wake(QueueMapping));
    this.#events = new EventsService(context, new Courier(context, this.#iam, this.gateway, this.#sqs), {
      accepted: observers.onEvent,
      copies: (event) => this.faults.copiesOf(event),
    });
    Object.assign(this.gateway.services, {
      dynamodb: this.#dynamodb,
      sqs: this.#sqs,
      s3: new S3Service(fauxqs.buckets),
      events: this.#events,
      lambda: this.#lambda,
      cloudformation: new CloudFormationService(deployment, context.clock.now()),
    });
  }

  /** Creates the resources. `servers` are those that were opened for function URLs. */
  async start(servers: LoopbackServer[]): Promise<void> {
    const { context, gateway } = this;
    const host = { context, iam: this.#iam, callers: gateway.callers, onLog: this.observers.onLog };
    await this.#create('DynamoDB::Table', (table) => this.#dynamodb.createTable(table));
    await this.#create('DynamoDB::GlobalTable', (table) => this.#dynamodb.createTable(table));
    await this.#create('SQS::Queue', (queue) => this.#sqs.createQueue(queue));
    await this.#create('S3::Bucket', ({ name }) => this.fauxqs.buckets.create(name));
    await this.#create('Lambda::Function', (resource) =>
      this.#lambda.functions.push(new LambdaFunction(resource, host, this.#code.prepare(resource))),
    );
    for (const type of ['Lambda::Version', 'Lambda::Alias']) {
      await this.#create(type, ({ name, arn, properties }) => {
        const latest = this.#lambda.find(properties.FunctionName);
        this.#lambda.functions.push(latest.qualified(arn, properties.FunctionVersion ?? name));
      });
    }
    await this.#create('Lambda::EventInvokeConfig', ({ properties }) => {
      this.#lambda.find(properties.FunctionName, properties.Qualifier).asyncRetries = Number(
        properties.MaximumRetryAttempts ?? 2,
      );
    });
    await this.#create('Lambda::EventSourceMapping', (resource) => this.#lambda.mappings.push(this.#mapping(resource)));
    await this.#create('Lambda::Url', (resource) => {
      const server = servers.find(({ url }) => `${url}/` === resource.url) as LoopbackServer;
      server.handler = serveFunctionUrl(context, resource, this.#lambda.find(resource.arn), gateway.callers);
    });
    await this.#create('Events::EventBus', ({ arn }) => this.#events.addBus(arn));
    // A bus that the templates name and do not create is one that the stacks import.
    const mentioned = JSON.stringify(this.deployment.resources.map(({ properties }) => properties));
    for (const [arn] of mentioned.matchAll(/arn:aws:events:[\w-]+:\d+:event-bus\/[\w./-]+/g)) this.#events.addBus(arn);
    await this.#create('Events::Rule', (rule) => this.#events.addRule(rule));

    this.#housekeepingAt = context.clock.now() + HOUSEKEEPING_MS;
    await this.#sample();
    this.#ticker = setInterval(() => this.#tick(), TICK_MS);
  }

  function(path: string): LambdaFunction {
    return this.#lambda.find(
      this.deployment.find(path, 'AWS::Lambda::Function', 'AWS::Lambda::Alias', 'AWS::Lambda::Version').arn,
    );
  }

  settle(): Promise<void> {
    return this.context.activity.settle(() => this.#poll());
  }

  /** Gauges are sampled last, so that they show what the jump left behind and not what it merely uncovered. */
  async jump(ms: number): Promise<void> {
    const { clock } = this.context;
    clock.jump(ms);
    this.#housekeepingAt = clock.now() + HOUSEKEEPING_MS;
    await this.#expire();
    await this.settle();
    await this.#sample();
  }

  async stop(): Promise<void> {
    clearInterval(this.#ticker);
    await Promise.all(this.#lambda.functions.map((target) => target.stop()));
    this.#code.remove();
  }

  async #create(type: string, create: (resource: Resource) => unknown): Promise<void> {
    for (const resource of this.deployment.ofType(`AWS::${type}`)) {
      try {
        await create(resource);
      } catch (error) {
        throw cannotRun(resource.path, error);
      }
    }
  }

  #mapping(resource: Resource): Mapping {
    const { EventSourceArn, FunctionName } = resource.properties;
    const target = this.#lambda.find(FunctionName);
    const stream = this.#dynamodb.stream(EventSourceArn);
    if (stream) return new StreamMapping(this.context, resource, target, stream, this.#sendReport);
    const queue = this.deployment.ofType('AWS::SQS::Queue').find(({ arn }) => arn === EventSourceArn);
    if (queue) return new QueueMapping(this.context, resource, target, queue, this.fauxqs.queues);
    throw new Error(`its source ${EventSourceArn} is neither a queue nor a table's stream in the assembly`);
  }

  /** Only a bucket gets the records themselves. A topic is inert. */
  readonly #sendReport: SendReport = async (arn, key, report, payload) => {
    const [, , service, , , name = ''] = arn.split(':');
    if (service === 's3') await this.fauxqs.buckets.put(name, key, JSON.stringify({ ...report, payload }));
    if (service !== 'sqs') return;
    const input = { QueueUrl: this.#sqs.urlOf(arn), MessageBody: JSON.stringify(report) };
    await this.#sqs.call({ action: 'SendMessage', input });
  };

  #faultTargets(): FaultTargets {
    const some = <T>(path: string, what: string, found: T[]): T[] => {
      if (found.length === 0) throw new Error(`${path} has no ${what}.`);
      return found;
    };
    const mappings = (path: string): Mapping[] => {
      const wanted = this.function(path).resource.path;
      return this.#lambda.mappings.filter(({ target }) => target.resource.path === wanted);
    };
    return {
      functionPath: (path) => this.function(path).resource.path,
      mappings: (path) => some(path, 'event source mapping', mappings(path)),
      streams: (path) =>
        some(
          path,
          'stream mapping',
          mappings(path).filter((mapping) => mapping instanceof StreamMapping),
        ),
      schedules: (path) => {
        const { arn } = this.function(path).resource;
        const invokes = ({ Arn }: { Arn: string }): boolean => Arn === arn || Arn.startsWith(`${arn}:`);
        const rules = this.#events.rules.filter((rule) => rule.nextFiring && rule.targets.some(invokes));
        return some(path, 'schedule', rules);
      },
    };
  }

  #poll(): Promise<unknown> {
    this.context.clock.runDue();
    return Promise.all(this.#lambda.mappings.map((mapping) => mapping.poll()));
  }

  /** Waits for the turn of the event loop to end, so that what arrives together is polled together. */
  #wake(kind: typeof StreamMapping | typeof QueueMapping): void {
    if (this.#waking.has(kind)) return;
    this.#waking.add(kind);
    setImmediate(() => {
      this.#waking.delete(kind);
      for (const mapping of this.#lambda.mappings) if (mapping instanceof kind) void mapping.poll();
    });
  }

  #tick(): void {
    const { clock, activity } = this.context;
    if (clock.now() >= this.#housekeepingAt) {
      this.#housekeepingAt = clock.now() + HOUSEKEEPING_MS - TICK_MS;
      activity.background(this.#expire().then(() => this.#sample()));
    }
    void this.#poll();
  }

  #expire(): Promise<void> {
    this.#dynamodb.expire();
    return this.fauxqs.queues.expire();
  }

  #sample(): Promise<void> {
    for (const mapping of this.#lambda.mappings) mapping.sample();
    return this.#sqs.sample();
  }
}
