import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { expect, it } from 'vitest';
import { build } from './support.js';

it('changes no handler with preciseTimers, and gives a writer new settings only after the publishers have new code', () => {
  const functionsOf = (props) => {
    const { stack, outbox, template } = build(() => ({ outbox: props }));
    const code = Code.fromInline('exports.handler = () => {};');
    outbox.grantWrite(
      new LambdaFunction(stack, 'Writer', { code, handler: 'index.handler', runtime: Runtime.NODEJS_24_X }),
    );
    const found = Object.entries(template().findResources('AWS::Lambda::Function'));
    return (prefix) => found.find(([id]) => id.startsWith(prefix));
  };
  const [plain, precise] = [functionsOf({ compress: false }), functionsOf({ preciseTimers: true })];
  for (const id of ['OutboxRelay', 'OutboxSweeper']) {
    expect(precise(id)[1].Properties.Handler).toBe(plain(id)[1].Properties.Handler);
  }
  expect(precise('Writer')[1].DependsOn).toContain(precise('OutboxSweeper')[0]);
  expect(precise('OutboxSweeper')[1].DependsOn).toContain(precise('OutboxRelay')[0]);
  const settings = (find) => JSON.stringify(find('Writer')[1].Properties.Environment);
  expect([plain, precise].map((find) => /compress\\":(\w+)/.exec(settings(find))[1])).toEqual(['false', 'true']);
});
