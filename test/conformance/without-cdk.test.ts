// What cfn-lint, SAM's translator and OpenTofu make of `outbox template` and of the examples that use it.
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient, GetItemCommand } from '@aws-sdk/client-dynamodb';
import { zipSync } from 'fflate';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { offlineEnvironment } from '../../lib/local/offline.js';
import { startLocal } from '../../lib/testing/index.js';
import { scratchFolder } from '../support/fixture.js';
import { EVERY_OPTION, writeModules } from '../template/modules.js';
import { isolated, PYTHON, ROOT, run } from './support/tools.js';

const TOFU = join(ROOT, '.tools', 'tofu');
const OUTBOX = join(ROOT, 'dist/bin/outbox.js');
const home = scratchFolder();
const [sam, terraform] = [join(home, 'sam'), join(home, 'terraform')];
const env = isolated(home, { ...offlineEnvironment(), AWS_DEFAULT_REGION: 'us-east-1' });
const generated = (name) => JSON.parse(readFileSync(join(sam, 'outbox', `${name}.json`), 'utf8'));

beforeAll(async () => {
  for (const name of ['sam', 'terraform']) cpSync(join(ROOT, 'examples', name), join(home, name), { recursive: true });
  // As `npm install` would leave it.
  symlinkSync(join(ROOT, 'node_modules'), join(home, 'node_modules'));
  mkdirSync(join(sam, 'node_modules/.bin'), { recursive: true });
  symlinkSync(ROOT, join(sam, 'node_modules/dynamodb-outbox'));
  symlinkSync(OUTBOX, join(sam, 'node_modules/.bin/outbox'));
  await run('npm', ['run', '--silent', '--no-update-notifier', 'build'], { cwd: sam, env });
  writeFileSync(join(sam, 'functions.zip'), zipSync({}));
});

it('cfn-lint passes the templates, with few options and with all, and the SAM example around them', async () => {
  writeModules(home, ...EVERY_OPTION);
  await run(process.execPath, [OUTBOX, 'template', 'events.cjs', '--config', 'config.cjs'], { cwd: home, env });
  const files = [sam, home].flatMap((folder) =>
    ['outbox', 'consumers'].map((name) => join(folder, 'outbox', `${name}.json`)),
  );
  // conda-forge's own launcher for cfn-lint does not start.
  const command = ['-c', 'from cfnlint.runner import main; main()', '--non-zero-exit-code', 'none', '--format', 'json'];
  const { stdout } = await run(PYTHON, [...command, '--template', ...files, 'template.yaml'], { cwd: sam, env });
  const findings = JSON.parse(stdout).map(({ Rule, Message }) => `${Rule.Id} ${Message}`);
  const expected = [
    // This cfn-lint's schemas are older than the property.
    /^E3002 .*\('WarmUpConfiguration' was unexpected\)$/,
    // A local TemplateURL, which `sam deploy` uploads.
    /^W3002 /,
  ];
  expect(findings.filter((finding) => !expected.some((pattern) => pattern.test(finding)))).toEqual([]);
});

/** `sam deploy` uploads the code first. With a map of managed policies, the translator does not ask IAM for them. */
const TRANSLATE = `
import json
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse
template = yaml_parse(open('template.yaml').read())
function = template['Globals']['Function']
function['CodeUri'] = 's3://code/' + function['CodeUri']
print(json.dumps(Translator({}, Parser()).translate(template, {})))
`;

it("SAM's translator accepts the example, and what it makes counts a booking once", async () => {
  const { stdout } = await run(PYTHON, ['-c', TRANSLATE], { cwd: sam, env });
  cpSync(join(sam, 'outbox'), sam, { recursive: true });
  writeFileSync(join(sam, 'theatre.json'), stdout);
  const aws = await startLocal({ assembly: join(sam, 'theatre.json'), values: { CodeBucket: 'code' } });
  onTestFinished(() => aws.stop());
  aws.faults.duplicateDeliveries();
  await aws.invoke('theatre/Book', { bookingId: 'b1', show: 'hamlet', seat: 'A1' });
  await aws.settle();

  const key = { TableName: aws.resource('theatre/Theatre').name, Key: { pk: { S: 'show#hamlet' } } };
  const { Item } = await new DynamoDBClient(aws.clientConfig).send(new GetItemCommand(key));
  expect([aws.errors(), Item?.booked]).toEqual([[], { N: '1' }]);
  const doctor = [OUTBOX, 'doctor', '--stack', aws.outputs.theatre.OutboxStack];
  expect((await run(process.execPath, doctor, { env: { ...env, ...aws.environment } })).stdout).toContain('is sound');
});

it('tofu validates the Terraform example, which names only what the templates have', async () => {
  const tofu = (...args) => run(join(TOFU, 'bin/tofu'), args, { cwd: terraform, env });
  await tofu('init', '-backend=false', `-plugin-dir=${join(TOFU, 'plugins')}`);
  expect(JSON.parse((await tofu('validate', '-json')).stdout)).toMatchObject({ valid: true, diagnostics: [] });

  const files = readdirSync(terraform).filter((name) => name.endsWith('.tf'));
  const text = files.map((name) => readFileSync(join(terraform, name), 'utf8')).join('\n');
  const outputs = text.match(/(?<=outbox\.outputs\[")\w+/g);
  expect(Object.keys(generated('outbox').Outputs)).toEqual(expect.arrayContaining(outputs));
  // An update of a stack makes its outputs unknown, and Terraform replaces an attachment by detaching it first.
  expect(text).toMatch(/policy_arn = aws_cloudformation_stack[^}]*ignore_changes += \[policy_arn\]/);
  for (const name of ['outbox', 'consumers']) {
    const [, given] = new RegExp(`_stack" "${name}" \\{[^]*?parameters = \\{([^}]*)`).exec(text);
    const required = Object.entries(generated(name).Parameters).filter(([, { Default }]) => Default === undefined);
    expect(given.match(/\w+(?= +=)/g).sort()).toEqual(required.map(([id]) => id).sort());
  }
});
