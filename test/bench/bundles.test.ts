import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { afterAll, expect, test } from 'vitest';
import { lambdaBundling } from '../../scripts/lambda-bundling.js';

const folder = mkdtempSync(join(tmpdir(), 'outbox-bundles-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

// A dependency that calls `require` would throw here, unless the user knew to add a banner.
test('every entry point for a function loads from an ES module bundle that leaves out the SDK', async () => {
  const { exports } = createRequire(__filename)('../../package.json');
  const entries = Object.keys(exports).filter((entry) => exports[entry].import);
  const contents = entries
    .map((entry, at) => `export * as entry${at} from 'dynamodb-outbox${entry.slice(1)}';`)
    .join('');
  const outfile = join(folder, 'entries.mjs');
  const stdin = { contents, resolveDir: __dirname };
  await build({ ...lambdaBundling, banner: undefined, stdin, external: ['@aws-sdk/*'], outfile });
  symlinkSync(join(__dirname, '../../node_modules'), join(folder, 'node_modules'), 'junction');
  expect(entries).toContain('./worker');
  expect(spawnSync(process.execPath, [outfile], { encoding: 'utf8' })).toMatchObject({ stderr: '', status: 0 });
});

const PRODUCER = `
  import { createOutbox, defineEvent } from 'dynamodb-outbox';
  import * as v from 'valibot';

  const Noted = defineEvent({ source: 'shop', type: 'noted', schemaVersion: 1, schema: v.string() });
  const client = { send: async () => ({}) };
  const outbox = createOutbox({ tableName: 'outbox', payloadBucket: 'payloads', client, s3Client: client });

  export const commit = (note) => outbox.commit({ events: [Noted.create(note)] });
  export const ranS3 = () => globalThis[RAN_S3] === true;
`;

/** Makes every module of S3's client leave a trace when it runs. */
const traceS3: Plugin = {
  name: 'trace-s3',
  setup(esbuild) {
    esbuild.onLoad({ filter: /@aws-sdk[\\/]client-s3[\\/].*\.js$/ }, ({ path }) => ({
      contents: `${readFileSync(path, 'utf8')}\nglobalThis[RAN_S3] = true;`,
    }));
  },
};

const BUNDLINGS = [
  { name: 'ES modules first', id: 'modules', mainFields: lambdaBundling.mainFields },
  { name: 'default fields', id: 'defaults', mainFields: undefined },
];

async function bundleProducer({ id, mainFields }) {
  const outfile = join(folder, `${id}.cjs`);
  const { metafile } = await build({
    stdin: { contents: PRODUCER, resolveDir: __dirname },
    bundle: true,
    platform: 'node',
    mainFields,
    define: { RAN_S3: JSON.stringify(`ranS3:${id}`) },
    plugins: [traceS3],
    metafile: true,
    outfile,
  });
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.entries(output.inputs));
  return { outfile, modules: inputs.filter(([, input]) => input.bytesInOutput > 0).map(([path]) => path) };
}

test.each(BUNDLINGS)('a function that only commits, bundled with $name, carries only the writer', async (bundling) => {
  const { modules } = await bundleProducer(bundling);
  const matching = (pattern) => [...new Set(modules.flatMap((path) => pattern.exec(path)?.[1] ?? []))].sort();

  expect(matching(/^dist\/(?:esm\/)?lib\/(\w+)\//)).toEqual([
    'base',
    'deployment',
    'events',
    'store',
    'transport',
    'writer',
  ]);
  expect(matching(/@aws-sdk\/client-(dynamodb|s3|sqs|eventbridge|lambda|cloudformation)\//)).toEqual([
    'dynamodb',
    's3',
  ]);
  expect(matching(/node_modules\/(aws-cdk-lib|constructs|commander|cli-\w+|jiti|@aws-lambda-powertools)\//)).toEqual(
    [],
  );
});

test.each(BUNDLINGS)("bundled with $name, it runs S3's client only for a large payload", async (bundling) => {
  const { commit, ranS3 } = createRequire(__filename)((await bundleProducer(bundling)).outfile);

  await commit('small');
  expect(ranS3()).toBe(false);
  await commit('x'.repeat(100_000));
  expect(ranS3()).toBe(true);
});
