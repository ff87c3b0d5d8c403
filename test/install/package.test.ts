import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startLocal } from '../../lib/testing/index.js';
import { synthFixture } from '../support/fixture.js';
import { emptyFolder, sh, source, tarball, write } from './user.js';

it('packs what publint and attw accept, and nothing of the examples or tests', async () => {
  await sh('.', `npx publint run ${tarball} --strict && npx attw ${tarball}`);
  expect(await sh('.', `tar -tzf ${tarball}`)).not.toMatch(/dist\/scripts|package\/(dist\/)?(examples|test)/);
});

it('needs no optional peer at run time or to operate, and knows its errors across formats', async () => {
  const app = emptyFolder();
  write(app, 'package.json', '{}');
  await sh(app, `npm install ${source}`);
  cpSync('test/install/both-formats.mjs', join(app, 'check.mjs'));
  const assembly = synthFixture();
  const aws = await startLocal({ assembly });
  try {
    const settings = {
      ASSEMBLY: assembly,
      OUTBOX_TABLE: aws.resource('Test/Outbox/Table').name,
      INBOX_TABLE: aws.resource('Test/Inbox/Table').name,
    };
    expect(await sh(app, 'node check.mjs', { ...aws.environment, ...settings })).toContain('both formats work');
    await aws.settle();
    const { category } = aws.calls.find((call) => call.action === 'UpdateItem').input.ExpressionAttributeValues[
      ':lastError'
    ].M;
    expect(category).toEqual({ S: 'PERMANENT' });
    expect(await sh(app, 'npx outbox doctor --stack Test', aws.environment)).toContain('Test/Outbox');
  } finally {
    await aws.stop();
  }
});
