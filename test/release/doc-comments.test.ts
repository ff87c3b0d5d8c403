// Read from the built declarations, since those are what an editor shows on hover.
import { expect, it } from 'vitest';
import { publicApi } from '../support/declarations.js';

const { entries, declarations } = publicApi();
const names = new Set(entries.flatMap(({ exported }) => exported));
const reached = [...declarations.values()];
const exported = reached.filter(({ name }) => names.has(name));

const docOf = ({ documented }) => /^\/\*\*[\s\S]*?\*\//.exec(documented)?.[0] ?? '';
const located = ({ name, path }) => `${name} in ${path.replace(/^dist\/(.*)\.d\.ts$/, '$1.ts')}`;

it('has a doc comment on every export', () => {
  expect(new Set(exported.map(({ name }) => name))).toEqual(names);
  expect(exported.filter((declaration) => !/\w/.test(docOf(declaration))).map(located)).toEqual([]);
});

it('has a doc comment on every option and prop', () => {
  const takesOptions = /(Options|Props|Input|Thresholds|Filter)$/;
  const members = reached
    .filter(({ name }) => takesOptions.test(name) || name.startsWith('define'))
    .flatMap((declaration) =>
      Array.from(
        declaration.documented.matchAll(/(\*\/)?\n {4}(?:readonly )?(\w+)\??[:(<](?! undefined;)/g),
        ([, doc, member]) => ({
          doc,
          where: `${member} of ${located(declaration)}`,
        }),
      ),
    );
  expect(members.length).toBeGreaterThan(100);
  expect(members.filter(({ doc }) => !doc).map(({ where }) => where)).toEqual([]);
});

it('has an example on every construct, and on every function that defines, creates, starts or runs something', () => {
  const entryPoints = exported.filter(({ documented }) =>
    /^export declare (function (define|create|start|run)[A-Z]|class \w+ extends Construct\b)/m.test(documented),
  );
  expect(entryPoints.map(({ name }) => name)).toEqual(expect.arrayContaining(['createOutbox', 'Consumer']));
  expect(entryPoints.filter((declaration) => !docOf(declaration).includes('@example')).map(located)).toEqual([]);
});
