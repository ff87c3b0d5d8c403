import { resolve } from 'node:path';
import type { Command } from 'commander';
import { OutboxError } from '../../base/errors.js';
import { createOperator, type Operator, type OperatorOptions } from '../../operator/index.js';
import { quoted } from '../../operator/session/names.js';
import type { Scope } from '../../operator/session/scope.js';
import type { Host } from '../output/terminal.js';
import { readOutputsFile } from './outputs-file.js';
import { repeated } from './values.js';

export interface CommonFlags extends Scope {
  readonly stack?: string[];
  readonly outputs?: string;
  readonly profile?: string;
  readonly region?: string;
  readonly endpointUrl?: string;
  readonly actor?: string;
  readonly json?: boolean;
}

/** Adds what every command on a deployed stack takes. Call it last, so that the help lists these last. */
export function withConnection(command: Command): Command {
  return command
    .option('--json', 'print the result as JSON')
    .optionsGroup('Finding the stack:')
    .option('--stack <name>', 'a CloudFormation stack; repeat it for several (or set OUTBOX_STACK)', repeated)
    .option('--outputs <file>', 'a file of stack outputs (or set OUTBOX_OUTPUTS)')
    .option('--profile <name>', 'the AWS profile')
    .option('--region <name>', 'the AWS region')
    .option('--endpoint-url <url>', 'the endpoint of every AWS service');
}

export function withOutbox(command: Command): Command {
  return command.option('--outbox <name>', 'only this outbox: its construct id or path');
}

export function withScope(command: Command): Command {
  return withOutbox(command).option('--subscription <name>', 'only this subscription');
}

export function scopeOf({ outbox, subscription }: CommonFlags): Scope {
  return { outbox, subscription };
}

/** `local` says that they lead to the embedded runtime of `outbox dev`. */
export function operatorOptionsOf(
  flags: CommonFlags,
  { env, cwd, clock: hostClock }: Host,
): { options: OperatorOptions; local: boolean } {
  // A flag replaces both variables, so that one left in the shell cannot add a second deployment.
  const flagged = flags.stack !== undefined || flags.outputs !== undefined;
  const stacks = flagged ? flags.stack : (env.OUTBOX_STACK?.match(/[^,\s]+/g) ?? undefined);
  const file = flagged ? flags.outputs : env.OUTBOX_OUTPUTS;
  if (!stacks && !file) {
    throw new OutboxError('INVALID_ARGUMENT', 'Say where the outbox is, with --stack NAME or --outputs FILE.');
  }
  const { outputs, local, aheadMs } = file ? readOutputsFile(resolve(cwd, file)) : {};
  const clock = aheadMs ? { ...hostClock, now: () => Date.now() + aheadMs } : hostClock;
  const { profile, endpointUrl: endpoint, actor } = flags;
  // The AWS CLI reads AWS_DEFAULT_REGION, and the SDK does not.
  const region = flags.region ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined);
  const clientConfig = local ?? { profile, region, endpoint };
  return { options: { stacks, outputs, clientConfig, clock, actor }, local: local !== undefined };
}

export function connect(flags: CommonFlags, host: Host): Operator {
  return createOperator(operatorOptionsOf(flags, host).options);
}

/** The flags that point another command at the same stacks. */
export function sameStacks({ stack = [], outputs, profile, region, endpointUrl }: CommonFlags): string {
  const others = Object.entries({ outputs, profile, region, 'endpoint-url': endpointUrl });
  return [...stack.map((name) => ['stack', name]), ...others]
    .filter(([, value]) => value !== undefined)
    .map(([flag, value = '']) => ` --${flag} ${quoted(value)}`)
    .join('');
}
