import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { CloudFormationClient, paginateDescribeStackEvents } from '@aws-sdk/client-cloudformation';
import { S3 } from '@aws-sdk/client-s3';
import type { Host } from '../../lib/cli/output/terminal.js';
import { ROOT } from '../conformance/support/tools.js';
import { assetBucketOf } from './stack.js';

/** The resource that failed first. The others only follow from it. */
async function firstFailure(StackName: string, clientConfig: object): Promise<string | undefined> {
  const events = [];
  const client = new CloudFormationClient(clientConfig);
  for await (const { StackEvents } of paginateDescribeStackEvents({ client }, { StackName }))
    events.push(...StackEvents);
  const failure = events.findLast(({ ResourceStatus }) => /^(CREATE|UPDATE)_FAILED$/.test(ResourceStatus));
  return failure && `${failure.LogicalResourceId} (${failure.ResourceType}): ${failure.ResourceStatusReason}`;
}

/** Runs the real `cdk deploy`. It does not return before that has ended, so nothing is made behind a removal. */
export async function deploy(stackName: string, assembly: string, clientConfig, { env, signal, stderr }: Host) {
  const { region } = clientConfig;
  // S3 refuses to be told its default Region.
  const CreateBucketConfiguration = region === 'us-east-1' ? undefined : { LocationConstraint: region };
  await new S3(clientConfig)
    .createBucket({ Bucket: assetBucketOf(stackName), CreateBucketConfiguration })
    .catch((error) => {
      if (error.name !== 'BucketAlreadyOwnedByYou') throw error;
    });

  signal.throwIfAborted();
  const options = [
    '--method=direct',
    '--require-approval=never',
    '--progress=errors-only',
    '--no-notices',
    '--no-color',
  ];
  const child = spawn(process.execPath, [join(ROOT, 'node_modules/aws-cdk/bin/cdk'), 'deploy', '--app=.', ...options], {
    cwd: assembly,
    env: { ...env, AWS_REGION: region, CDK_DISABLE_CLI_TELEMETRY: 'true', CDK_DISABLE_VERSION_CHECK: 'true' },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output += chunk;
    });
  }
  const stop = () => child.kill();
  signal.addEventListener('abort', stop);
  const [code] = await once(child, 'close').finally(() => signal.removeEventListener('abort', stop));
  signal.throwIfAborted();
  if (code === 0) return;
  stderr.write(output);
  const failure = await firstFailure(stackName, clientConfig).catch(() => undefined);
  throw new Error(failure ?? `cdk deploy ended with: ${output.trim().split('\n').slice(-3).join(' ')}`);
}
