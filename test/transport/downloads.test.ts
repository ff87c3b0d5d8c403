import { createServer } from 'node:http';
import { describe, expect, it, onTestFinished } from 'vitest';
import { sha256 } from '../../lib/base/hash.js';
import { createSystem, NO_DEADLINE } from '../../lib/base/time.js';
import { createBuckets } from '../../lib/transport/bucket.js';
import { createObjects } from '../../lib/transport/objects.js';

const CONTENT = 'x'.repeat(1000);
const system = createSystem({ sleep: async () => {} });

/** An S3 that drops the connection halfway through its first `breaks` answers. */
async function breakingS3(breaks) {
  let requests = 0;
  const server = createServer((_, response) => {
    response.writeHead(200, { 'content-length': CONTENT.length });
    if (++requests > breaks) response.end(CONTENT);
    else response.write(CONTENT.slice(500), () => response.socket.end());
  });
  onTestFinished(() => server.close().closeAllConnections());
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  return { options: { clientConfig: { endpoint, region: 'us-east-1', credentials } }, requests: () => requests };
}

const ref = { uri: 's3://bucket/key', sha256: sha256(CONTENT) };

describe.each([
  ['a payload', (options) => createObjects(options, system).read(ref, 1000, NO_DEADLINE)],
  ["an archive's object", async (options) => (await createBuckets(options, system)('bucket').get('key')).body],
])('a download of %s that breaks off', (_, read) => {
  it('is made again', async () => {
    const s3 = await breakingS3(2);
    expect(Buffer.from(await read(s3.options)).toString()).toBe(CONTENT);
  });

  it('fails after three attempts', async () => {
    const s3 = await breakingS3(Infinity);
    await expect(read(s3.options)).rejects.toThrow(/aborted|Could not read/);
    expect(s3.requests()).toBe(3);
  });
});
