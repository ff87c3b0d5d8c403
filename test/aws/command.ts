import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { STS } from '@aws-sdk/client-sts';
import { Command, CommanderError, InvalidArgumentError } from 'commander';
import { type Clock, MINUTE, SECOND } from '../../lib/base/time.js';
import { type Host, Terminal } from '../../lib/cli/output/terminal.js';
import { version } from '../../package.json';
import { createEngine } from '../conformance/support/engine.js';
import { ROOT } from '../conformance/support/tools.js';
import { CHECKS, INTERRUPTED, messageOf, notChecked, type Result, runChecks } from './checks.js';
import { deploy } from './deploy.js';
import { removeAll } from './remove.js';
import { hasPassed, reportOf } from './report.js';
import { synthesize, type Target } from './stack.js';
import { createSystem, readAlarms } from './system.js';

const LOAD = 500;
const COST_DOLLARS = 0.5;

const DEPLOY = { name: 'CloudFormation creates every resource', part: 'checklist' } as const;

const matching = (pattern: RegExp, expected: string) => (value: string) => {
  if (!pattern.test(value)) throw new InvalidArgumentError(`Give ${expected}.`);
  return value;
};

function parse(args: readonly string[], { stdout, stderr }: Host) {
  return new Command('npm run test:aws --')
    .description('Deploys a throwaway stack to your account, checks it, prints a report, and removes the stack.')
    .requiredOption(
      '--account <id>',
      'the account that your credentials must belong to',
      matching(/^\d{12}$/, '12 digits'),
    )
    .requiredOption(
      '--region <name>',
      'where to deploy',
      matching(/^[a-z]+(-[a-z]+)+-\d+$/, 'a Region, such as eu-west-1'),
    )
    .option('--customer-key', 'encrypt with a new customer managed key')
    .option('--yes', 'do not ask first; needed where there is no terminal')
    .option(
      '--remove <stack>',
      'only remove what an earlier run left',
      matching(/^outbox-test-[0-9a-f]{6}$/, 'the name that the run printed, such as outbox-test-1a2b3c'),
    )
    .configureOutput({ writeOut: (text) => stdout.write(text), writeErr: (text) => stderr.write(text) })
    .exitOverride()
    .parse(args, { from: 'user' })
    .opts();
}

/** Returns whether it was AWS that answered. A profile can name an emulator, with no sign of it in the environment. */
async function requireAccount(account: string, clientConfig: object): Promise<boolean> {
  const sts = new STS(clientConfig);
  let hostname = '';
  const noteHost = (next) => (args) => {
    hostname = args.request.hostname;
    return next(args);
  };
  sts.middlewareStack.add(noteHost, { step: 'finalizeRequest' });
  const { Account, Arn } = await sts.getCallerIdentity({}).catch((error) => {
    throw new Error(`Could not tell whose credentials these are. Sign in, or set AWS_PROFILE. ${messageOf(error)}`);
  });
  if (Account !== account) {
    throw new Error(
      `The credentials belong to account ${Account}, not ${account}. Set AWS_PROFILE to the one you mean.`,
    );
  }
  if (!Arn.startsWith('arn:aws:')) throw new Error('The cases expect a commercial Region, not GovCloud or China.');
  return /\.(amazonaws\.com|api\.aws)$/.test(hostname);
}

async function requireConsent(terminal: Terminal, yes: boolean, plan: string[]): Promise<void> {
  for (const line of plan) terminal.tell(line);
  if (yes) return;
  if (!terminal.host.stdin.isTTY) throw new Error('There is no terminal to ask on. Add --yes to go on without one.');
  if (!(await terminal.confirm('Go on?'))) throw new Error('Stopped. Nothing was changed.');
}

function commitOf(): string {
  try {
    const args = ['describe', '--always', '--dirty', '--abbrev=8'];
    return ` (${execFileSync('git', args, { cwd: ROOT, encoding: 'utf8', stdio: 'pipe' }).trim()})`;
  } catch {
    return '';
  }
}

/** Its waits end early, with an error, if `signal` is aborted. */
function clockOf({ clock }: Host, signal?: AbortSignal): Clock {
  return {
    now: clock?.now ?? Date.now,
    async sleep(milliseconds) {
      await (clock?.sleep?.(milliseconds) ?? setTimeout(milliseconds, undefined, { signal }));
      signal?.throwIfAborted();
    },
  };
}

async function* deployAndCheck(target: Target, clientConfig, host: Host, folder: string): AsyncGenerator<Result> {
  const { signal } = host;
  let types: string[];
  try {
    const assembly = synthesize(target, folder);
    types = assembly.types;
    await deploy(target.stackName, assembly.directory, clientConfig, host);
  } catch (error) {
    yield signal.aborted ? notChecked(DEPLOY, INTERRUPTED) : { ...DEPLOY, outcome: 'failed', detail: messageOf(error) };
    yield* CHECKS.map((check) => notChecked(check, signal.aborted ? INTERRUPTED : 'The deploy failed'));
    return;
  }
  yield { ...DEPLOY, outcome: 'passed', detail: `${types.length} resources` };

  const clock = clockOf(host, signal);
  // A long poll is a wait too, and one that a test's clock cannot shorten.
  const engine = createEngine({ ...target, clientConfig, wait: clock.sleep, pollSeconds: host.clock ? 0 : 2 });
  const alarms = () => readAlarms(clientConfig, engine.prefix);
  const alarmCount = types.filter((type) => type === 'AWS::CloudWatch::Alarm').length;
  const { stackName } = target;
  const redeploy = (changes: Partial<Target>) =>
    deploy(stackName, synthesize({ ...target, ...changes }, folder).directory, clientConfig, host);
  const parts = { engine, clock, alarms, alarmCount, stackName, clientConfig, redeploy, load: LOAD };
  yield* runChecks(createSystem(parts), signal);
}

async function testAws(args: readonly string[], terminal: Terminal): Promise<boolean> {
  const { host } = terminal;
  const { account, region, customerKey, yes, remove } = parse(args, host);
  const clientConfig = {
    region,
    endpoint: host.env.AWS_ENDPOINT_URL || undefined,
    // Or an emulator's queue URL, which names AWS's host, would lead there.
    useQueueUrlAsEndpoint: false,
    requestHandler: { requestTimeout: 90 * SECOND, throwOnRequestTimeout: true },
  };
  const stackName = remove ?? `outbox-test-${randomBytes(3).toString('hex')}`;
  const removal = `npm run test:aws -- --account ${account} --region ${region} --remove ${stackName}`;
  const clock = clockOf(host);

  async function cleanUp() {
    terminal.tell(`Removing ${stackName}. This takes a few minutes.`);
    const leftovers = await removeAll(stackName, clientConfig, clock);
    for (const { what, why } of leftovers) terminal.tell(`NOT REMOVED: ${what}. ${why}`);
    terminal.tell(
      leftovers.length > 0
        ? `That may cost money. Fix the cause, and run: ${removal}`
        : `Nothing of ${stackName} is left in ${region}.`,
    );
    return leftovers;
  }

  const onAws = await requireAccount(account, clientConfig);
  if (remove) {
    await requireConsent(terminal, yes, [
      `This deletes the stack ${stackName} in account ${account}, ${region}.`,
      'It also deletes every table, bucket, queue and log group whose name starts with that.',
    ]);
    return (await cleanUp()).length === 0;
  }
  await requireConsent(terminal, yes, [
    `This deploys the stack ${stackName} to account ${account}, ${region}, checks it, and removes it.`,
    `It should take about two hours and cost under $${COST_DOLLARS.toFixed(2)}. Both are estimates, at us-east-1's prices.`,
    'AWS Config, if it records this Region, charges for each resource on top of that.',
    'The stack has IAM roles, and would cost about $25 a month if it were left.',
    `It is also removed after a failure or Ctrl-C. If this process is killed, run: ${removal}`,
  ]);

  const startedAt = clock.now();
  const folder = mkdtempSync(join(tmpdir(), 'outbox-aws-'));
  const target = { stackName, account, region, customerKey };
  const results: Result[] = [];
  let leftovers = [];
  try {
    terminal.tell('Deploying. This takes a few minutes.');
    for await (const result of deployAndCheck(target, clientConfig, host, folder)) {
      results.push(result);
      if (result.outcome !== 'not checked') terminal.tell(`${result.outcome}: ${result.name}`);
    }
  } finally {
    leftovers = await cleanUp();
    rmSync(folder, { recursive: true, force: true });
  }
  const minutes = Math.round((clock.now() - startedAt) / MINUTE);
  const run = { ...target, onAws, version: version + commitOf(), startedAt, minutes, results, leftovers };
  host.stdout.write(reportOf(run, host.env));
  return hasPassed(run);
}

/** Returns the exit status. Only the report goes to stdout. */
export async function runCommand(args: readonly string[], host: Host): Promise<number> {
  const terminal = new Terminal(host);
  try {
    return (await testAws(args, terminal)) ? 0 : 1;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    terminal.tell(`error: ${messageOf(error)}`);
    return 1;
  }
}
