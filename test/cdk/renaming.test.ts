import { RemovalPolicies, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { Construct } from 'constructs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Inbox, Outbox } from '../../lib/cdk/index.js';
import { startLocal } from '../../lib/testing/index.js';
import { newApp } from './support.js';

function synth(fill) {
  const app = newApp();
  fill(new Stack(app, 'Shop'));
  return app.synth({ validateOnSynthesis: false }).directory;
}

describe.each([Outbox, Inbox])('a deployed $name', (Store) => {
  async function deployed(props = {}) {
    const aws = await startLocal({ assembly: synth((stack) => new Store(stack, 'Store', props)) });
    onTestFinished(() => aws.stop());
    return { aws, tableName: aws.resource('Shop/Store/Table').name, update: (fill) => aws.update(synth(fill)) };
  }

  it('fails a deploy that renames or moves it, and keeps its table', async () => {
    const { aws, tableName, update } = await deployed();
    const refusal = /would-be-empty-so-keep-its-construct-id already exists/;
    await expect(update((stack) => new Store(stack, 'Renamed'))).rejects.toThrow(refusal);
    await expect(update((stack) => new Store(new Construct(stack, 'Part'), 'Store'))).rejects.toThrow(refusal);
    expect(aws.resource('Shop/Store/Table').name).toBe(tableName);
  });

  it('fails before the new table is made', () => {
    const stack = new Stack(newApp(), 'Shop');
    new Store(stack, 'Store');
    const template = Template.fromStack(stack);
    const [table] = Object.values(template.findResources('AWS::DynamoDB::Table'));
    expect(table.DependsOn).toEqual(Object.keys(template.findResources('AWS::SSM::Parameter')));
    expect(table.DependsOn).toHaveLength(1);
  });

  it('leaves no name behind its stack, even where every resource is retained', () => {
    const stack = new Stack(newApp(), 'Shop');
    new Store(stack, 'Store');
    RemovalPolicies.of(stack).retain();
    const [guard] = Object.values(Template.fromStack(stack).findResources('AWS::SSM::Parameter'));
    expect([guard.DeletionPolicy, guard.UpdateReplacePolicy]).toEqual(['Delete', 'Delete']);
  });

  it('may be renamed if its table keeps its logical id', async () => {
    const withTable = (id) => (stack) => new Store(stack, id).table.node.defaultChild.overrideLogicalId('Kept');
    const aws = await startLocal({ assembly: synth(withTable('Store')) });
    onTestFinished(() => aws.stop());
    const { name } = aws.resource('Shop/Store/Table');
    await aws.update(synth(withTable('Renamed')));
    expect(aws.resource('Shop/Renamed/Table').name).toBe(name);
  });

  it('may be renamed if it is given its table', async () => {
    const { aws, tableName, update } = await deployed();
    const tableStreamArn = `${aws.resource('Shop/Store/Table').arn}/stream/2026-01-01T00:00:00.000`;
    const given = (stack) => Table.fromTableAttributes(stack, 'Old', { tableName, tableStreamArn });
    await update((stack) => new Store(stack, 'Renamed', { table: given(stack) }));
    expect(() => aws.resource('Shop/Renamed/Table')).toThrow('construct path');
  });

  it('may be joined by another, and outlive it', async () => {
    const { aws, tableName, update } = await deployed();
    await update((stack) => ['Before', 'Store', 'After'].map((id) => new Store(stack, id)));
    await update((stack) => new Store(stack, 'Store'));
    expect(aws.resource('Shop/Store/Table').name).toBe(tableName);
  });

  it('may be replaced if its data is not to be kept', async () => {
    const props = { removalPolicy: RemovalPolicy.DESTROY };
    const { aws, tableName, update } = await deployed(props);
    await update((stack) => new Store(stack, 'Renamed', props));
    expect(aws.resource('Shop/Renamed/Table').name).not.toBe(tableName);
  });
});
