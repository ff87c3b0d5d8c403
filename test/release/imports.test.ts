import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { expect, it } from 'vitest';

/** Each folder of lib/, and the others that it may import. Biome refuses cycles within a folder. */
const MAY_IMPORT = {
  base: [],
  events: ['base'],
  deployment: ['base', 'events'],
  transport: ['base', 'events', 'deployment'],
  store: ['base', 'events'],
  writer: ['base', 'events', 'deployment', 'transport', 'store'],
  relay: ['base', 'events', 'deployment', 'transport', 'store'],
  consumer: ['base', 'events', 'deployment', 'transport', 'store', 'writer'],
  operator: ['base', 'events', 'deployment', 'transport', 'store', 'relay'],
  contracts: ['base', 'events'],
  cdk: ['base', 'events', 'deployment', 'store'],
  local: [],
  cli: ['base', 'events', 'operator', 'contracts', 'local'],
  stacks: ['cdk', '..'],
  demo: ['base', 'deployment', 'writer', 'local', 'stacks', '..'],
  'index.ts': ['base', 'events', 'writer', 'consumer'],
  'testing.ts': ['consumer', 'local'],
};

const files = readdirSync('lib', { recursive: true })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => {
    const text = readFileSync(join('lib', name), 'utf8');
    const imports = [...text.matchAll(/(?:from |import |import\(|require\()'([^']+)'/g)].map(([, target]) => target);
    return { name, part: name.split(sep)[0], text, imports };
  });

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

it('only the constructs and the examples import the CDK', () => {
  const parts = files
    .filter(({ imports }) => imports.some((target) => /^(aws-cdk-lib|constructs)/.test(target)))
    .map(({ part }) => part);
  expect([...new Set(parts)].sort()).toEqual(['cdk', 'demo', 'stacks']);
});

it('only the store writes DynamoDB expressions', () => {
  const writers = files.filter(({ text }) => /attribute_(not_)?exists\(|KeyConditionExpression:|'SET /.test(text));
  expect([...new Set(writers.map(({ part }) => part))]).toEqual(['store']);
});
