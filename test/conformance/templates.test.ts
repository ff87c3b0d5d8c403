// What other tools make of the templates: cfn-lint, cdk-nag's AwsSolutions pack, and CDK's own default rules.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, Stack, Validations } from 'aws-cdk-lib';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { AwsSolutionsChecks } from 'cdk-nag';
import { expect, it } from 'vitest';
import { ApprovalsStack } from '../../examples/approvals/src/stack.js';
import { OrdersStack } from '../../examples/orders/src/stack.js';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { offlineEnvironment } from '../../lib/local/offline.js';
import { addFunction, temporaryFolder } from '../local/support.js';
import { subscriptions } from '../support/contracts.js';
import { isolated, PYTHON, ROOT, run } from './support/tools.js';

// The other suites turn CDK's own rules off, for speed.
delete process.env.CDK_VALIDATION;

const { context } = JSON.parse(readFileSync(join(ROOT, 'cdk.json'), 'utf8'));

const EXAMPLES = {
  Orders: (app: App) => new OrdersStack(app, 'Orders'),
  Approvals: (app: App) => new ApprovalsStack(app, 'Approvals'),
};

/** What the examples leave out: a key, a payload bucket, an archive, another account's bus and an operator's role. */
function otherOptions(app: App): Stack {
  const stack = new Stack(app, 'Options', { env: { account: '222222222222', region: 'us-east-1' } });
  const encryptionKey = new Key(stack, 'Key');
  const bus = EventBus.fromEventBusArn(stack, 'Bus', 'arn:aws:events:us-east-1:111111111111:event-bus/central');
  const outbox = new Outbox(stack, 'Outbox', {
    bus,
    encryptionKey,
    payloadBucket: true,
    archive: true,
    parallelizationFactor: 2,
  });
  const inbox = new Inbox(stack, 'Inbox', { encryptionKey });
  const handler = addFunction(stack, 'Handler');
  new Consumer(stack, 'Consumer', { subscription: subscriptions.first, bus, inbox, outbox, handler, batchSize: 100 });
  outbox.grantOperate(new Role(stack, 'Operator', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') }));
  outbox.grantErase(new Role(stack, 'Eraser', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') }));
  return stack;
}

/** Throws on a finding of CDK's own rules, which cdk.json makes errors. */
function synth(create: (app: App) => Stack) {
  const app = new App({ outdir: temporaryFolder(), context });
  const { artifactId } = create(app);
  return { app, artifact: app.synth().getStackArtifact(artifactId) };
}

function nagFindings(app: App): string[] {
  const { violations } = new AwsSolutionsChecks().validateScope(app);
  return violations.flatMap(({ ruleName, violatingResources }) =>
    violatingResources.map(({ constructPath }) => `${ruleName} at ${constructPath}`),
  );
}

it.each(Object.entries({ ...EXAMPLES, 'the other options': otherOptions }))('cfn-lint passes %s', async (_, create) => {
  const { templateFullPath } = synth(create).artifact;
  // conda-forge's own launcher for cfn-lint does not start.
  const command = ['-c', 'from cfnlint.runner import main; main()', '--non-zero-exit-code', 'none', '--format', 'json'];
  const env = isolated(temporaryFolder(), offlineEnvironment());
  const { stdout } = await run(PYTHON, [...command, '--template', templateFullPath], { env });
  const findings = JSON.parse(stdout).map(({ Rule, Message }) => `${Rule.Id} ${Message}`);
  const expected = [
    // CDK makes every function depend on its role, which a GetAtt already implies.
    /^W3005 .*\/Properties\/Role'$/,
    // This cfn-lint's schemas are older than the property. CDK's own rules, which have it, ran in synth.
    /^E3002 .*\('WarmUpConfiguration' was unexpected\)$/,
  ];
  expect(findings.filter((finding) => !expected.some((pattern) => pattern.test(finding)))).toEqual([]);
});

it.each(Object.entries(EXAMPLES))('cdk-nag passes %s, and every acknowledgement is needed', (_, create) => {
  const { app, artifact } = synth(create);
  expect(nagFindings(app)).toEqual([]);

  const acknowledgements = app.node
    .findAll()
    .flatMap(({ node }) => node.metadata.map((entry) => ({ path: node.path, entry })))
    .filter(({ entry }) => entry.type === Validations.ACKNOWLEDGED_RULES_METADATA_KEY)
    .filter(({ entry }) => JSON.stringify(entry.data).includes('AwsSolutions'));
  expect(acknowledgements).not.toEqual([]);
  for (const { path, entry } of acknowledgements) {
    const withdrawn = { ...entry.data };
    for (const id of Object.keys(withdrawn)) delete entry.data[id];
    expect(nagFindings(app), path).not.toEqual([]);
    Object.assign(entry.data, withdrawn);
  }

  // The acknowledgement of a bare wildcard covers a whole role, but its reason only this action.
  const statements = Object.values(artifact.template.Resources)
    .filter(({ Type }) => Type === 'AWS::IAM::Policy')
    .flatMap(({ Properties }) => Properties.PolicyDocument.Statement);
  expect(statements.filter(({ Resource }) => [Resource].flat().includes('*')).map(({ Action }) => Action)).toEqual([
    'dynamodb:ListStreams',
  ]);
});
