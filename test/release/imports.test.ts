import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { expect, it } from 'vitest';

/** Each folder of lib/, and the others that it may import. */
const MAY_IMPORT = {
  base: [],
  events: ['base'],
  deployment: ['base', 'events'],
  transport: ['base', 'events', 'deployment'],
  store: ['base', 'events'],
  writer: ['base', 'events', 'deployment', 'transport', 'store'],
  schedules: ['base', 'events'],
  relay: ['base', 'events', 'deployment', 'transport', 'store', 'schedules'],
  consumer: ['base', 'events', 'deployment', 'transport', 'store', 'writer'],
  monitor: ['base', 'events', 'deployment', 'transport', 'store'],
  saga: ['base', 'events', 'deployment', 'store', 'writer', 'consumer'],
  worker: ['base', 'events', 'deployment', 'transport', 'consumer'],
  otel: ['base', 'events', 'writer', 'consumer'],
  postgres: ['base', 'events', 'consumer'],
  archive: ['base', 'events', 'deployment', 'transport', 'store'],
  operator: ['base', 'events', 'deployment', 'transport', 'store', 'schedules', 'relay', 'archive'],
  contracts: ['base', 'events', 'saga'],
  cdk: ['base', 'events', 'deployment', 'store'],
  local: [],
  console: ['base', 'operator'],
  cli: ['base', 'events', 'operator', 'console', 'contracts', 'cdk', 'local'],
  'index.ts': ['base', 'events', 'schedules', 'store', 'writer', 'consumer', 'saga'],
  testing: ['base', 'events', 'deployment', 'transport', 'store', 'writer', 'consumer', 'saga', 'local'],
};

/** A folder's source files, without their doc comments, whose examples import as a user does. */
function sourcesIn(folder) {
  return readdirSync(folder, { recursive: true })
    .filter((name) => /\.tsx?$/.test(name) && !name.includes('node_modules'))
    .map((name) => {
      const text = readFileSync(join(folder, name), 'utf8').replace(/^ *\/\*\*[\s\S]*?\*\//gm, '');
      const imports = [...text.matchAll(/(?:from |import |import\(|require\()'([^']+)'/g)].map(([, target]) => target);
      return { name, part: name.split(sep)[0], text, imports };
    });
}

const files = sourcesIn('lib');

it('imports run one way', () => {
  const wrong = files.flatMap(({ name, part, imports }) =>
    imports
      .filter((target) => target.startsWith('.'))
      .map((target) => relative('lib', join('lib', dirname(name), target)).split(sep)[0])
      .filter((other) => other !== part && !MAY_IMPORT[part].includes(other))
      .map((other) => `${name} imports ${other}`),
  );
  expect(wrong).toEqual([]);
});

it('no files import one another in a circle, even for a type', () => {
  const moduleOf = (path) => path.replace(/\.(js|tsx?)$/, '');
  const importsOf = new Map(
    files.map(({ name, imports }) => [
      moduleOf(name),
      imports.filter((target) => target.startsWith('.')).map((target) => moduleOf(join(dirname(name), target))),
    ]),
  );
  const cycles = [];
  const visited = new Set();
  function visit(name, path) {
    if (path.includes(name)) cycles.push([...path.slice(path.indexOf(name)), name].join(' > '));
    if (visited.has(name)) return;
    visited.add(name);
    for (const next of importsOf.get(name) ?? []) visit(next, [...path, name]);
  }
  for (const name of importsOf.keys()) visit(name, []);
  expect(cycles).toEqual([]);
});

it('only the constructs import the CDK', () => {
  const parts = files
    .filter(({ imports }) => imports.some((target) => /^(aws-cdk-lib|constructs)/.test(target)))
    .map(({ part }) => part);
  expect([...new Set(parts)].sort()).toEqual(['cdk']);
});

/** The local runtime plays AWS's side, so the rules about clients do not bind it. */
const matching = (pattern, except) =>
  files.filter(({ part, text }) => ![except, 'local'].includes(part) && pattern.test(text)).map(({ name }) => name);

it("only the store uses DynamoDB's SDK, or sees an attribute map", () => {
  expect(matching(/'@aws-sdk\/\w+-dynamodb'/, 'store')).toEqual([]);
  expect(
    matching(/\b(?<!Storage\.)(Item|AttributeValue|fromItem|toItem|getItem|putItem|updateItem|queryIndex)\b/, 'store'),
  ).toEqual([]);
  expect(matching(/\.(S|N|B|M|L|SS|NS|BS|BOOL|NewImage|OldImage)\b/, 'store')).toEqual([]);
});

it('only the transport uses the clients of SQS, S3 and EventBridge', () => {
  expect(matching(/'@aws-sdk\/client-(sqs|s3|eventbridge)'/, 'transport')).toEqual([]);
});

it('only the base loops over attempts', () => {
  expect(matching(/for \(let (attempt|round|run)\b/, 'base')).toEqual([]);
});

it('only the store writes DynamoDB expressions', () => {
  const writers = files.filter(({ text }) => /attribute_(not_)?exists\(|KeyConditionExpression:|'SET /.test(text));
  expect([...new Set(writers.map(({ part }) => part))]).toEqual(['store']);
});

it.each(['orders', 'approvals'])('the %s example imports only itself, the package and what it declares', (example) => {
  const folder = join('examples', example);
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const declared = Object.keys({ ...dependencies, ...devDependencies }).map((name) => name.replace('@types/', ''));
  const isAllowed = (name, target) =>
    target.startsWith('.')
      ? !join(dirname(name), target).startsWith('..')
      : target.startsWith('node:') ||
        ['dynamodb-outbox', ...declared].some((each) => `${target}/`.startsWith(`${each}/`));
  const wrong = sourcesIn(folder).flatMap(({ name, imports }) =>
    imports.filter((target) => !isAllowed(name, target)).map((target) => `${name} imports ${target}`),
  );
  expect(wrong).toEqual([]);
});

it("the examples' copies of their helpers are the same", () => {
  expect(sourcesIn('examples/approvals/support')).toEqual(sourcesIn('examples/orders/support'));
});

it("lambdas/ holds only the package's own handlers", () => {
  const others = sourcesIn('lambdas').filter(({ imports }) =>
    imports.some((target) => !/^(\.\.\/lib\/|aws-lambda$)/.test(target)),
  );
  expect(others.map(({ name }) => name)).toEqual([]);
});
