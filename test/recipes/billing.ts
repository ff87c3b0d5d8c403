import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { HttpJwtAuthorizer } from 'aws-cdk-lib/aws-apigatewayv2-authorizers';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { buildSync } from 'esbuild';
import { lambdaBundling } from '../../scripts/lambda-bundling.js';
import { scratchFolder } from '../support/fixture.js';
import { samplesIn } from '../support/samples.js';

export const PAGE = 'docs/recipes.md';

/** The page's files as a project, with the copy of the read model that its rebuild asks for. */
function writeProject() {
  const project = scratchFolder();
  mkdirSync(join(project, 'src/node_modules'), { recursive: true });
  symlinkSync(resolve('node_modules'), join(project, 'node_modules'), 'junction');
  symlinkSync(resolve('.'), join(project, 'src/node_modules/dynamodb-outbox'), 'junction');
  const page = Object.fromEntries(samplesIn(PAGE).map(({ name, code }) => [name, code]));
  const files = {
    ...page,
    'src/balances-2.ts': page['src/balances-1.ts'].replaceAll('balances-1', 'balances-2'),
    'src/admin.ts': `import * as customers from './customers.js';
      export const handler = ({ call, customer }) => customers[call](customer);`,
    'src/stacks.ts': `export * from './billing-stack.js';
      export * from './crm-stack.js';
      export { balances as rebuilt } from './balances-2.js';`,
  };
  for (const [name, code] of Object.entries(files)) writeFileSync(join(project, name), code);
  return project;
}

/** The two teams' assemblies. `billing(true)` has the second read model. */
export function recipeApps(environment) {
  const project = writeProject();
  const outfile = join(project, 'src/stacks.cjs');
  const entryPoints = [join(project, 'src/stacks.ts')];
  buildSync({ entryPoints, outfile, bundle: true, platform: 'node', packages: 'external' });
  const { addBilling, addCrm, rebuilt } = createRequire(outfile)(outfile);

  const bundled = new Set();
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
        environment: { ...environment, TABLE: table.tableName },
      });
      table.grantReadWriteData(fn);
      return fn;
    });
    return app.synth().directory;
  }

  return {
    crm: synth('Crm', addCrm),
    billing: (withRebuild = false) =>
      synth('Billing', (stack, addFunction) => {
        const authorizer = new HttpJwtAuthorizer('Jwt', 'https://issuer.example', { jwtAudience: ['billing'] });
        const { table, outbox, addTable, consume } = addBilling(stack, addFunction, authorizer);
        outbox.grantWrite(addFunction('admin', table));
        if (withRebuild) consume(rebuilt, 'balances-2', addTable('Balances2'));
      }),
  };
}
