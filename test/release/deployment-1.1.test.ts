// deployment-1.1.json and templates-1.1.json are what release 1.1.0 deployed. They never change.
import { expect, it } from 'vitest';
import { METRIC_NAMESPACE, METRIC_UNITS } from '../../lib/deployment/metric-names.js';
import { parseDescriptors } from '../../lib/deployment/outputs.js';
import { checkSettings } from '../../lib/deployment/settings.js';
import { scratchFolder } from '../support/fixture.js';
import pinned from './deployment-1.1.json' with { type: 'json' };
import { deployedByConstructs, deployedByTemplates } from './deployment-1.1-sample.js';
import templates from './templates-1.1.json' with { type: 'json' };

/** A release may add a resource, but not a property that would replace one. */
function expectKept(resources, released) {
  for (const [id, resource] of Object.entries(released)) expect(resources[id], id).toEqual(resource);
}

it('keeps the settings, outputs and stateful resources of the archive, timers, sagas, workers and further buses', () => {
  const deployed = deployedByConstructs(scratchFolder());
  expect(deployed).toMatchObject(pinned.deployed);
  expectKept(deployed.resources, pinned.deployed.resources);
});

it('accepts those settings and outputs', () => {
  const { environments, monitorInputs, outputs } = pinned.deployed;
  const settings = [...Object.values(environments).flatMap(Object.values), ...Object.values(monitorInputs)];
  expect(settings.map((each) => checkSettings('A setting', each))).toEqual(settings);
  const descriptors = Object.values(outputs);
  expect(parseDescriptors(descriptors.map((each) => JSON.stringify(each)))).toMatchObject(descriptors);
});

it("keeps each metric's name and unit", () => {
  expect({ [METRIC_NAMESPACE]: METRIC_UNITS }).toMatchObject(pinned.metrics);
});

it('keeps the parameters, outputs and stateful resources of outbox template', () => {
  const deployed = deployedByTemplates(scratchFolder());
  for (const [name, { parameters, outputs, resources }] of Object.entries(templates)) {
    expect(deployed[name].parameters).toEqual(expect.arrayContaining(parameters));
    expect(deployed[name].outputs).toEqual(expect.arrayContaining(outputs));
    expectKept(deployed[name].resources, resources);
  }
});
