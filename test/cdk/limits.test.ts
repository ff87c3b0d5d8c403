// What IAM or EventBridge would refuse in the middle of a deploy is refused at synthesis.
import { Stack } from 'aws-cdk-lib';
import { AccountRootPrincipal, Group, ManagedPolicy, Role, User } from 'aws-cdk-lib/aws-iam';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { Consumer } from '../../lib/cdk/index.js';
import { defineEvent, defineSubscription } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';
import { Uploaded } from '../support/external-events.js';
import { build, newApp, newFunction } from './support.js';

const problemsOf = (stack) => stack.node.findAll().flatMap(({ node }) => node.validate());

it('refuses the grants of many consumers to whoever has no room for them', () => {
  const app = newApp();
  app.node.setContext('@aws-cdk/aws-iam:minimizePolicies', true);
  const { stack, outbox, inbox } = build(undefined, new Stack(app, 'S'));
  outbox.grantOperate(new Role(stack, 'Own', { assumedBy: new AccountRootPrincipal() }));
  outbox.grantOperate(Role.fromRoleName(stack, 'Imported', 'on-call'));
  expect(problemsOf(stack)).toEqual([]);

  const more = build(undefined, new Stack(app, 'Many'));
  for (let index = 0; index < 14; index++) {
    const subscription = defineSubscription({ name: `billing-${index}`, events: [Changed] });
    const handler = newFunction(more.stack, `Handler${index}`);
    new Consumer(more.stack, `Billing${index}`, { subscription, bus: more.outbox.bus, inbox, handler });
  }
  const grantees = [
    new Role(more.stack, 'Own', { assumedBy: new AccountRootPrincipal() }),
    Role.fromRoleName(more.stack, 'Imported', 'on-call'),
    ...[User, Group, ManagedPolicy].map((Kind, index) => new Kind(more.stack, `Grantee${index}`)),
  ];
  for (const grantee of grantees) more.outbox.grantOperate(grantee);
  expect(problemsOf(more.stack).map((problem) => /IAM allows (.*?)\./.exec(problem)?.[1])).toEqual([
    "a role's inline policies 10240",
    "a user's inline policies 2048",
    "a group's inline policies 5120",
    'a managed policy 6144',
  ]);
});

const Other = defineEvent({ source: 'depot', type: 'stocked', schemaVersion: 1, schema: z.object({}) });
const onUpload = (pattern) => ({ 'Object Created': pattern });

it.each([
  [{ events: [Changed], where: { prefix: ['eu'] } }, undefined, undefined],
  [{ events: [Changed, Other], where: { tenant: ['prefix'] } }, undefined, undefined],
  [{ events: [Changed, Other], where: { prefix: ['eu'] } }, undefined, 'prefix'],
  [{ events: [Uploaded] }, onUpload({ net: { cidr: ['a'] } }), undefined],
  [{ events: [Uploaded, Changed] }, onUpload({ net: { cidr: ['a'] } }), 'cidr'],
  [{ events: [Uploaded] }, onUpload({ $or: [{ a: ['b'] }, { exists: ['c'] }] }), 'exists'],
])("refuses an operator's name as a field only among alternatives: %#", (options, detailPatterns, field) => {
  const subscription = defineSubscription({ name: 'plain', ...options });
  const { stack } = build(() => ({ consumer: { subscription, detailPatterns } }));
  expect(problemsOf(stack)).toEqual(field ? [expect.stringContaining(`has the field ${field},`)] : []);
});
