import { isRecord } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import { CLIENT, CLIENT_CONFIG, CLOCK, checkOptions as checkKinds, type Kind, TEXT } from '../../base/option-kinds.js';
import type { AwsClient, ClientConfig } from '../../base/requests.js';
import type { Clock } from '../../base/time.js';
import { checkActor } from './arguments.js';

/** Where an operator finds the stacks, and how it reaches AWS. Give `stacks`, `outputs` or both. */
export interface OperatorOptions {
  /** CloudFormation stacks whose outputs describe the outboxes and consumers. */
  readonly stacks?: readonly string[];
  /** Outputs by stack name, as `cdk deploy --outputs-file` writes them. */
  readonly outputs?: Readonly<Record<string, Readonly<Record<string, string>>>>;
  /** The endpoint, region and credentials of the operator's own clients. By default they follow the environment. */
  readonly clientConfig?: ClientConfig;
  /** Your own SDK clients. The operator makes any that you leave out. */
  readonly clients?: {
    readonly [Service in 'dynamodb' | 'sqs' | 'eventBridge' | 'lambda' | 's3' | 'cloudFormation']?: AwsClient;
  };
  /** Replaces the time and the waits, for tests. By default, the real ones. */
  readonly clock?: Partial<Clock>;
  /** Who the audit log says made each change, unless a call names another. By default, user@host. */
  readonly actor?: string;
}

const CLIENTS: Record<keyof NonNullable<OperatorOptions['clients']>, Kind> = {
  dynamodb: CLIENT,
  sqs: CLIENT,
  eventBridge: CLIENT,
  lambda: CLIENT,
  s3: CLIENT,
  cloudFormation: CLIENT,
};

const KINDS: Record<keyof OperatorOptions, Kind> = {
  stacks: [
    (value) => Array.isArray(value) && value.every((stack) => typeof stack === 'string' && stack !== ''),
    'a list of names',
  ],
  outputs: [isRecord, "an object that has each stack's outputs under its name"],
  clientConfig: [CLIENT_CONFIG[0], 'an object such as { region }. Give a client in clients'],
  clients: [isRecord, 'an object such as { dynamodb }'],
  clock: CLOCK,
  actor: TEXT,
};

export function checkOptions(options: OperatorOptions): void {
  checkKinds(options, KINDS, 'createOperator', 'INVALID_CONFIG');
  const { stacks = [], outputs, clients = {}, actor } = options;
  checkKinds(clients, CLIENTS, 'clients', 'INVALID_CONFIG');
  if (outputs === undefined && stacks.length === 0) {
    throw new OutboxError(
      'INVALID_CONFIG',
      'createOperator needs { stacks }, a list of names, or { outputs }, an object.',
    );
  }
  checkActor(actor, 'INVALID_CONFIG');
}
