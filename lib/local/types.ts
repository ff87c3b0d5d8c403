import type { Json } from './wire.js';

/** The part of a CDK `App` that `startLocal` uses. */
export interface Synthesizable {
  /** Writes the cloud assembly, and says where. */
  synth(): { readonly directory: string };
}

/** What `startLocal` runs, and how. Give either `assembly` or `app`. */
export type LocalOptions = (
  | {
      /** The folder that `cdk synth` wrote, a JSON template, or a list of these. Imports resolve across the list. */
      readonly assembly: string | readonly string[];
      readonly app?: undefined;
    }
  | {
      /** A CDK app, which is synthesized first. */
      readonly app: Synthesizable;
      readonly assembly?: undefined;
    }
) & {
  /** The endpoint's port on 127.0.0.1. By default, any free one. */
  readonly port?: number;
  /**
   * Gives each DynamoDB transaction 10 ms, and refuses other writes to its items meanwhile, as DynamoDB does. By
   * default transactions take no time, and never conflict.
   */
  readonly conflicts?: boolean;
  /**
   * Handlers that stand in for functions or custom resources, by construct path. By default a function that is not
   * Node.js, and every custom resource, is inert.
   */
  readonly functions?: Readonly<Record<string, LocalHandler>>;
  /**
   * Parameters, SSM parameters, secrets and imports, by name. By default, one that the stacks do not supply is
   * unknown: `inert` lists it under the name to give here.
   */
  readonly values?: Readonly<Record<string, string>>;
  /** Refuses to start if anything would be inert. By default, the rest of the app runs. */
  readonly strict?: boolean;
  /** CloudFormation types to leave out. By default none is, and a type that does not run is listed in `inert`. */
  readonly ignoreResourceTypes?: readonly string[];
  /** Called with each line that a function prints. By default, lines go only to `logs()`. */
  readonly onLog?: (entry: LocalLogLine) => void;
  /** Called with each event that a bus accepts. By default, events go only to `events`. */
  readonly onEvent?: (event: LocalEvent) => void;
  /** Called with each error of a function or of a consumer's handler. By default, errors go only to `errors()`. */
  readonly onError?: (error: LocalError) => void;
  /** Called with each message for a target that does not run. By default, they go only to `deliveries()`. */
  readonly onDelivery?: (delivery: LocalDelivery) => void;
  /** @internal */
  readonly advice?: Advice;
  /** @internal */
  readonly sources?: SourceHooks;
};

/** What a stand-in gets beside its event: the usual members of Lambda's context, and what it needs to call AWS. */
export interface LocalHandlerContext {
  /** The physical name of the function. */
  readonly functionName: string;
  /** With the alias or version, if it was invoked through one. */
  readonly invokedFunctionArn: string;
  /** New for each invocation. */
  readonly awsRequestId: string;
  /** The function's variables. A stand-in runs in your process, so they are not in `process.env`. */
  readonly environment: Readonly<Record<string, string>>;
  /** Settings for an AWS SDK v3 client that has the rights of the function's role. */
  readonly clientConfig: LocalAws['clientConfig'];
  /** Until the function's timeout, in real time. */
  getRemainingTimeInMillis(): number;
}

/** Stands in for a function's code. For a custom resource, it may return `{ PhysicalResourceId, Data }`. */
export type LocalHandler = (event: Json, context: LocalHandlerContext) => unknown;

/** A resource that does not run, or not in full, or a value that only a deployment would have. */
export interface LocalInert {
  /** The construct path of a resource, or the name that a value takes in `values`. */
  readonly path: string;
  /** The CloudFormation type, or the kind of value, such as `parameter` or `import`. */
  readonly type: string;
  /** Why, and the way out if there is one. */
  readonly reason: string;
}

/** A message for a target that does not run, such as a state machine. */
export interface LocalDelivery {
  /** The construct path of the rule, topic, bucket or mapping that sent it. */
  readonly source: string;
  /** The target's construct path, or its ARN or address if it is outside the app. */
  readonly target: string;
  /** What the target would have received, after any input transformer. */
  readonly body: string;
  /** The runtime's time, in epoch milliseconds. */
  readonly timestamp: number;
}

/** An error in full, which AWS would neither log nor store. */
export interface LocalError {
  /** The construct path of the function, or of the rule, topic, bucket or API that could not reach its target. */
  readonly path: string;
  /** The message, causes and stack. Frames point into the sources if the code has source maps. */
  readonly text: string;
  /** The event that a consumer's handler failed on. */
  readonly eventId?: string;
  /** The runtime's time, in epoch milliseconds. */
  readonly timestamp: number;
}

/** The part of an event that its sender chooses. */
export type LocalEventInput = Pick<LocalEvent, 'source' | 'detail-type' | 'detail'> &
  Partial<Pick<LocalEvent, 'resources'>>;

/** One line that a function printed. */
export interface LocalLogLine {
  /** The function's construct path. */
  readonly path: string;
  /** Where it was written. `console.warn` and `console.error` write to `stderr`. */
  readonly stream: 'stdout' | 'stderr';
  /** The text, without its newline. */
  readonly line: string;
  /** The runtime's time, in epoch milliseconds. */
  readonly timestamp: number;
}

/** An event as EventBridge delivers it. */
export interface LocalEvent {
  /** The version of EventBridge's envelope. */
  readonly version: '0';
  /** EventBridge's own id, which differs each time that an event is published. */
  readonly id: string;
  /** The event's type, such as `order.placed`. */
  readonly 'detail-type': string;
  /** Who published it. */
  readonly source: string;
  /** The account of the bus. */
  readonly account: string;
  /** An ISO time, in whole seconds. */
  readonly time: string;
  /** The Region of the bus. */
  readonly region: string;
  /** The ARNs that the publisher named. */
  readonly resources: string[];
  /** The parsed body. For an outbox's event, this is its envelope. */
  readonly detail: Json;
}

/** A service that the runtime answers for, by the name that its requests are signed with. A release may add more. */
export type LocalServiceName =
  'dynamodb' | 'sqs' | 's3' | 'events' | 'lambda' | 'cloudformation' | 'sns' | 'ssm' | 'secretsmanager';

/** One API call that the runtime answered. Each attempt by an SDK is a call. */
export interface LocalCall {
  /** The service that was called. */
  readonly service: LocalServiceName;
  /** The API action, such as `TransactWriteItems`. */
  readonly action: string;
  /** A function's construct path, `events`, `sns` or `s3` for a delivery by that service, or undefined for any other client. */
  readonly caller: string | undefined;
  /** The request in its wire form. */
  readonly input: Json;
  /** The HTTP status, or 0 if the caller got no answer. */
  readonly status: number;
  /** The error's name, if the call failed. */
  readonly error?: string;
  /** The read units that DynamoDB would bill. */
  readonly readUnits: number;
  /** The write units that DynamoDB would bill, with those of indexes. */
  readonly writeUnits: number;
  /** The items that a Query or Scan read, before its filter. */
  readonly scanned: number;
}

/** A resource of the stacks, as the runtime has named it. */
export interface LocalResource {
  /** The CloudFormation type. */
  readonly type: string;
  /** The physical name, such as a table's name. */
  readonly name: string;
  /** Its ARN, in its stack's account and Region. */
  readonly arn: string;
  /** Of a queue, an API, a function URL, or a function that has one. */
  readonly url?: string;
}

/** What identifies a CloudWatch metric. */
export interface LocalMetric {
  /** Such as `AWS/Lambda`. */
  readonly namespace: string;
  /** Such as `Errors`. */
  readonly name: string;
  /** Values by the name of the dimension. */
  readonly dimensions: Readonly<Record<string, string>>;
}

/** One value of a metric. */
export interface LocalDatapoint extends LocalMetric {
  /** The value as it was reported, not a statistic. */
  readonly value: number;
  /** A CloudWatch unit, such as `Count`. */
  readonly unit: string;
  /** The runtime's time, in epoch milliseconds. */
  readonly timestamp: number;
}

/** An alarm of the templates, as it stands now. */
export interface LocalAlarm {
  /** The construct path. */
  readonly path: string;
  /** The physical name. */
  readonly name: string;
  /** What its latest periods give. */
  readonly state: 'OK' | 'ALARM' | 'INSUFFICIENT_DATA';
  /** Its `AlarmDescription`. */
  readonly description: string | undefined;
  /** The metrics that it watches. */
  readonly metrics: LocalMetric[];
}

/** Picks calls. A field that is left out matches every call. */
export interface FaultMatch {
  /** The service that is called. */
  readonly service?: LocalServiceName;
  /** An API action, such as `TransactWriteItems`. */
  readonly action?: string;
  /** A function's construct path, or `events`, `sns` or `s3` for deliveries by that service. */
  readonly caller?: string;
  /** Gets the request in its wire form. */
  readonly where?: (input: Json) => boolean;
  /** How many matching calls to let through first. Default: 0. */
  readonly skip?: number;
  /** How many calls to affect, or `Infinity`. Default: 1. */
  readonly times?: number;
}

/** A fault that has been set. Assert on `hits`, to be sure that it struck. */
export interface Fault {
  /** How often the fault has struck. */
  readonly hits: number;
  /** Ends the fault. */
  clear(): void;
}

/** A fault that keeps calls waiting. */
export interface HoldFault extends Fault {
  /** Resolves when the first call is held. */
  readonly reached: Promise<void>;
  /** Lets the held calls go on, and holds no more. */
  release(): void;
}

/** Makes the runtime's services fail. If two faults match a call, the older one takes it. */
export interface LocalFaults {
  /** Answers with an error and applies nothing. By default, the service's own HTTP 500. */
  fail(match: FaultMatch, options?: { readonly error?: string; readonly status?: number }): Fault;
  /** Answers with the service's throttling error. A transaction is cancelled with `ThrottlingError`. */
  throttle(match: FaultMatch): Fault;
  /** Fails a DynamoDB write or transaction as if another transaction held its first item. */
  conflict(match: FaultMatch): Fault;
  /** Cancels a transaction with these reason codes, by position. Further actions get `None`. */
  cancelTransaction(match: FaultMatch, reasonCodes: readonly string[]): Fault;
  /** Applies the call, then cuts the connection. */
  dropResponse(match: FaultMatch): Fault;
  /** Terminates the calling function's instance, before or after the call is applied. */
  kill(match: FaultMatch, when: 'before' | 'after'): Fault;
  /** Fails the entries of a PutEvents or BatchWriteItem for which `errorCode` gives a code, under HTTP 200. */
  failEntries(match: FaultMatch, errorCode: (entry: Json, index: number) => string | undefined): Fault;
  /** Keeps a call waiting, not yet applied, until `release()`. */
  hold(match: FaultMatch): HoldFault;
  /** Delivers each of the next `times` events that `where` picks to its targets twice. Default: 1. */
  duplicateDeliveries(options?: { readonly times?: number; readonly where?: (event: LocalEvent) => boolean }): Fault;
  /** Disables a function's event source mappings. */
  stopMapping(functionPath: string): Fault;
  /** Enables a function's event source mappings. */
  startMapping(functionPath: string): void;
  /** Feeds a function its stream again from the oldest record, as a recreated mapping would. */
  replayStream(functionPath: string): void;
  /** Disables the schedules that invoke a function. */
  stopSchedule(functionPath: string): Fault;
  /** Enables the schedules that invoke a function. */
  startSchedule(functionPath: string): void;
  /** Ends every fault: held calls go on, and what was stopped here starts again. */
  clear(): void;
}

/** A running copy of the stacks. */
export interface LocalAws {
  /** Settings for any AWS SDK v3 client, with unrestricted rights. */
  readonly clientConfig: {
    /** The loopback URL of every service. */
    readonly endpoint: string;
    /** The Region of the first stack. */
    readonly region: string;
    /** Dummy credentials, which work only here. */
    readonly credentials: { readonly accessKeyId: string; readonly secretAccessKey: string };
  };
  /** Variables that point a child process's SDK or CLI at the runtime. */
  readonly environment: Readonly<Record<string, string>>;
  /** Outputs by stack name, as `cdk deploy --outputs-file` writes them. */
  readonly outputs: Readonly<Record<string, Readonly<Record<string, string>>>>;
  /** Makes calls fail, wait or repeat. */
  readonly faults: LocalFaults;
  /** The latest events that buses accepted, oldest first. */
  readonly events: readonly LocalEvent[];
  /** The latest API calls, in the order in which they ended. */
  readonly calls: readonly LocalCall[];
  /** What does not run, and the values that are unknown. */
  readonly inert: readonly LocalInert[];
  /** The latest messages for targets that do not run: all, or those to or from one construct path or ARN. */
  deliveries(pathOrArn?: string): LocalDelivery[];
  /** The latest errors of one function, or all errors. They include those that a consumer caught. */
  errors(functionPath?: string): LocalError[];
  /** Puts an event on a bus as an AWS service or a partner would, so its source may start with `aws.`. By default, on the default bus. */
  emit(event: LocalEventInput, busPath?: string): void;
  /**
   * Changes to another assembly, or reads the same one again. Tables, queues and buckets that stay keep their data,
   * and functions load their code anew. If a template is refused, nothing changes.
   */
  update(assembly?: string | readonly string[]): Promise<void>;
  /** Runs a function and returns its parsed result. Rejects if the function fails. */
  invoke<Result = Json>(functionPath: string, payload?: unknown): Promise<Result>;
  /** Finds a resource by its construct path, such as `Shop/Orders`. Throws, listing the known paths, if there is none. */
  resource(path: string): LocalResource;
  /** Resolves when nothing more can move without time passing. */
  settle(): Promise<void>;
  /** Settles, then moves every clock forward and settles again: once, or once for each `step`. */
  advanceTime(ms: number, options?: { readonly step?: number }): Promise<void>;
  /** The runtime's time, in epoch milliseconds. */
  now(): number;
  /** The latest lines that one function, or all of them, printed. */
  logs(functionPath?: string): string[];
  /** Reports each event that a bus accepts. Returns a function that ends the reports. */
  onEvent(listener: (event: LocalEvent) => void): () => void;
  /** The datapoints with this namespace and name, and at least these dimensions. */
  metrics(filter?: Partial<LocalMetric>): LocalDatapoint[];
  /** Every alarm in the templates, evaluated now. */
  alarms(): LocalAlarm[];
  /** Ends every thread and server, and drops all data. It can be called twice. */
  stop(): Promise<void>;
}

/** How the user takes each way out, which differs between `startLocal` and `outbox dev`. */
export interface Advice {
  value(name: string): string;
  standIn(path: string): string;
  readonly otherPort: string;
}

/** What `outbox dev` knows of the sources behind an assembly, and learns from the stacks of errors. */
export interface SourceHooks {
  /** The file that one in the assembly was copied from, or else that one itself. */
  originalOf(file: string): string;
  /** Each place is a file, a line and a column. */
  onLocated(functionPath: string, inBundle: string, inSource: string): void;
}
