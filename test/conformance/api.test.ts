// One set of requests on two independent readings of AWS's APIs. A difference fails until a case settles it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, BootstraplessSynthesizer, Stack } from 'aws-cdk-lib';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { CASES } from './cases/all.js';
import { addCases } from './cases/stack.js';
import { type StartedEngine, startEmbeddedEngine, startMotoEngine } from './support/engines.js';

const home = mkdtempSync(join(tmpdir(), 'outbox-conformance-'));
let embedded: StartedEngine;
let moto: StartedEngine;

beforeAll(async () => {
  const app = new App({ outdir: join(home, 'cdk.out') });
  addCases(new Stack(app, 'cases', { synthesizer: new BootstraplessSynthesizer() }));
  embedded = await startEmbeddedEngine(app);
  moto = await startMotoEngine(app, home);
});

afterAll(async () => {
  await embedded?.stop();
  moto?.stop();
  rmSync(home, { recursive: true, force: true });
});

for (const each of CASES) {
  it(each.moto ? `${each.name} (moto differs)` : each.name, async () => {
    expect({ embedded: await each.run(embedded), moto: await each.run(moto) }).toEqual({
      embedded: each.shows,
      moto: (each.moto ?? each).shows,
    });
  });
}
