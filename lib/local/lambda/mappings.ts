import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { type DynamoService, TABLE_TYPES } from '../dynamodb/service.js';
import type { Queues } from '../fauxqs/queues.js';
import type { Remote } from '../fauxqs/thread.js';
import { Unsupported } from '../inert.js';
import type { Context, Deployed } from '../service.js';
import type { Functions } from './functions.js';
import type { Mapping } from './mapping.js';
import { QueueMapping } from './queue-mapping.js';
import { type SendReport, StreamMapping } from './stream-mapping.js';

export interface Sources {
  readonly dynamodb: DynamoService;
  readonly queues: Remote<Queues>;
  readonly sendReport: SendReport;
}

/** The event source mappings. One that a new deployment also has keeps its progress. */
export class Mappings implements Deployed {
  all: Mapping[] = [];
  readonly #waking = new Set<unknown>();

  constructor(
    private readonly context: Context,
    private readonly functions: Functions,
    private readonly sources: Sources,
  ) {}

  prepare(deployment: Deployment): () => void {
    const planned = deployment.build('AWS::Lambda::EventSourceMapping', (resource) =>
      this.#create(deployment, resource),
    );
    return () => {
      const old = this.all;
      this.all = planned.map(
        (fresh) => old.find((mapping) => mapping.continuesAs(fresh))?.adopt(fresh) ?? fresh.open(),
      );
      for (const mapping of old) if (!this.all.includes(mapping)) mapping.close();
    };
  }

  poll(): Promise<unknown> {
    return Promise.all(this.all.map((mapping) => mapping.poll()));
  }

  /** Waits for the turn of the event loop to end, so that what arrives together is polled together. */
  wake(kind: typeof StreamMapping | typeof QueueMapping): void {
    if (this.#waking.has(kind)) return;
    this.#waking.add(kind);
    setImmediate(() => {
      this.#waking.delete(kind);
      for (const mapping of this.all) if (mapping instanceof kind) void mapping.poll();
    });
  }

  #create(deployment: Deployment, resource: Resource): Mapping {
    const { dynamodb, queues, sendReport } = this.sources;
    const { EventSourceArn, FunctionName } = resource.properties;
    if (!EventSourceArn) throw new Unsupported('its source is neither a queue nor a table');
    const target = this.functions.planned(deployment, FunctionName);
    const sourceArn = EventSourceArn.replace(/(:table\/[^/]+)\/stream\/.*/, '$1');
    const source = deployment.runsAt(sourceArn);
    if (source?.type === 'AWS::SQS::Queue') return new QueueMapping(this.context, resource, target, source, queues);
    const isTable = source && TABLE_TYPES.includes(source.type);
    const stream = isTable ? dynamodb.streamOf(source) : dynamodb.importedStream(EventSourceArn);
    if (!stream) throw deployment.lacks('source', sourceArn);
    return new StreamMapping(this.context, resource, target, stream, sendReport);
  }
}
