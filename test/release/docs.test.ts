import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { expect, it } from 'vitest';
import { scratchFolder } from '../support/fixture.js';
import { applyChange, examplesIn, samplesIn, TUTORIAL } from '../support/samples.js';

const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync('docs', { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join('docs', name)),
];

it('compiles every code sample and every @example against the built package', () => {
  const project = scratchFolder();
  mkdirSync(join(project, 'src/node_modules'), { recursive: true });
  symlinkSync(resolve('node_modules'), join(project, 'node_modules'), 'junction');
  symlinkSync(resolve('.'), join(project, 'src/node_modules/dynamodb-outbox'), 'junction');
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  const compilerOptions = {
    strict: true,
    module: 'NodeNext',
    target: 'ES2023',
    types: ['node'],
    skipLibCheck: true,
    noEmit: true,
  };
  writeFileSync(
    join(project, 'tsconfig.json'),
    JSON.stringify({ compilerOptions, include: ['src/*.ts', 'src/tutorial'] }),
  );
  for (const page of pages.filter((each) => each !== TUTORIAL)) {
    for (const [index, { name, code }] of samplesIn(page).entries()) {
      writeFileSync(join(project, name ?? `src/${basename(page, '.md')}-${index + 1}.ts`), code);
    }
  }
  // The tutorial builds an app of its own, a piece at a time.
  const tutorial = {};
  mkdirSync(join(project, 'src/tutorial'));
  for (const { code } of samplesIn(TUTORIAL)) {
    const name = applyChange(tutorial, code);
    writeFileSync(join(project, 'src/tutorial', basename(name)), tutorial[name]);
  }
  for (const file of readdirSync('lib', { recursive: true }).filter((name) => /\.tsx?$/.test(name))) {
    for (const [index, code] of examplesIn(join('lib', file)).entries()) {
      expect(code, `an @example in lib/${file} needs a fenced ts block`).toBeDefined();
      writeFileSync(join(project, `src/lib-${file.replace(/\W/g, '-')}-${index + 1}.ts`), code);
    }
  }
  expect(readdirSync(join(project, 'src'))).toContain('lib-writer-outbox-ts-1.ts');
  expect(readdirSync(join(project, 'src')).length).toBeGreaterThan(10);
  const run = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', project], { encoding: 'utf8' });
  expect(run).toMatchObject({ stdout: '', status: 0 });
});

it('has no broken link', () => {
  const anchorsOf = (page) =>
    (readFileSync(page, 'utf8').match(/^#+ .*/gm) ?? []).map((heading) =>
      heading
        .replace(/^#+ |[^\w -]/g, '')
        .replaceAll(' ', '-')
        .toLowerCase(),
    );
  const broken = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
