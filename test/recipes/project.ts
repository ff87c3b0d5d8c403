import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { buildSync } from 'esbuild';
import { lambdaBundling } from '../../scripts/lambda-bundling.js';
import { scratchFolder } from '../support/fixture.js';
import { samplesIn } from '../support/samples.js';

/** A page's files as a project, with those that `more` makes of them. Gives what its `stackFile` exports, and `synth`. */
export function projectOf(page, stackFile, environment, more = () => ({})) {
  const project = scratchFolder();
  mkdirSync(join(project, 'src/node_modules'), { recursive: true });
  symlinkSync(resolve('node_modules'), join(project, 'node_modules'), 'junction');
  symlinkSync(resolve('.'), join(project, 'src/node_modules/dynamodb-outbox'), 'junction');
  const files = Object.fromEntries(samplesIn(page).map(({ name, code }) => [name, code]));
  for (const [name, code] of Object.entries({ ...files, ...more(files) })) writeFileSync(join(project, name), code);

  const outfile = join(project, 'src/stacks.cjs');
  buildSync({ entryPoints: [join(project, stackFile)], outfile, bundle: true, platform: 'node', packages: 'external' });

  const bundled = new Set();
  /** `add` gets the stack, and a function that makes a Lambda of `src/NAME.ts`, with a table if it is given one. */
  function synth(id, add) {
    const app = new App({ outdir: scratchFolder() });
    const stack = new Stack(app, id);
    add(stack, (name, table) => {
      const folder = join(project, name);
      const files = { entryPoints: [join(project, `src/${name}.ts`)], outfile: join(folder, 'index.mjs') };
      if (!bundled.has(name)) buildSync({ ...lambdaBundling, ...files });
      bundled.add(name);
      const fn = new LambdaFunction(stack, name, {
        code: Code.fromAsset(folder),
        handler: 'index.handler',
        runtime: Runtime.NODEJS_24_X,
        timeout: Duration.seconds(30),
        environment: { ...environment, ...(table && { TABLE: table.tableName }) },
      });
      table?.grantReadWriteData(fn);
      return fn;
    });
    return app.synth().directory;
  }
  return { ...createRequire(outfile)(outfile), synth };
}
