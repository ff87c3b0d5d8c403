import { HttpJwtAuthorizer } from 'aws-cdk-lib/aws-apigatewayv2-authorizers';
import { projectOf } from './project.js';

export const PAGE = 'docs/learn/recipes.md';

/** The two teams' assemblies. `billing(true)` has the copy of the read model that its rebuild asks for. */
export function recipeApps(environment) {
  const { addBilling, addCrm, rebuilt, synth } = projectOf(PAGE, 'src/stacks.ts', environment, (page) => ({
    'src/balances-2.ts': page['src/balances-1.ts'].replaceAll('balances-1', 'balances-2'),
    'src/admin.ts': `import * as customers from './customers.js';
      export const handler = ({ call, customer }) => customers[call](customer);`,
    'src/stacks.ts': `export * from './billing-stack.js';
      export * from './crm-stack.js';
      export { balances as rebuilt } from './balances-2.js';`,
  }));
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
