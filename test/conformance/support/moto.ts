import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { offlineEnvironment } from '../../../lib/local/offline.js';
import { isolated, PYTHON } from './tools.js';

const region = 'us-east-1';
export const MOTO_ACCOUNT = '123456789012';

export async function startMoto(home: string) {
  const child = spawn(PYTHON, [join(__dirname, 'moto-server.py')], { env: isolated(home, offlineEnvironment()) });
  let log = '';
  child.stderr.on('data', (chunk) => {
    log += chunk;
  });
  const [port] = await Promise.race([once(child.stdout, 'data'), once(child, 'close').then(() => [])]);
  if (!port) throw new Error(`moto did not start:\n${log}`);
  const endpoint = `http://127.0.0.1:${Number(port)}`;

  async function streams(action: string, input: object) {
    const headers = {
      'content-type': 'application/x-amz-json-1.0',
      'x-amz-target': `DynamoDBStreams_20120810.${action}`,
      authorization: `AWS4-HMAC-SHA256 Credential=local/20260101/${region}/dynamodb/aws4_request`,
    };
    const response = await fetch(endpoint, { method: 'POST', headers, body: JSON.stringify(input) });
    if (!response.ok) throw new Error(`${action} failed: ${await response.text()}`);
    return response.json();
  }

  return {
    endpoint,
    clientConfig: {
      endpoint,
      region,
      credentials: { accessKeyId: 'local', secretAccessKey: 'local' },
      maxAttempts: 1,
      // moto's queue URLs name AWS's own host.
      useQueueUrlAsEndpoint: false,
    },
    /** moto's tracebacks, which its HTTP 500s do not carry. */
    log: () => log,
    stop: () => void child.stdin.end(),

    /** The whole stream. The iterator is new each time, since an old one would see a cancelled transaction's items. */
    async readStream(StreamArn: string) {
      const { StreamDescription } = await streams('DescribeStream', { StreamArn });
      const [{ ShardId }] = StreamDescription.Shards;
      const from = await streams('GetShardIterator', { StreamArn, ShardId, ShardIteratorType: 'TRIM_HORIZON' });
      return (await streams('GetRecords', from)).Records;
    },
  };
}

export type Moto = Awaited<ReturnType<typeof startMoto>>;
