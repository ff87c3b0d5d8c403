import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };

/** A top-level declaration as it is written, with its doc comments. */
function documentedIn(text, name) {
  const declares = new RegExp(
    `^(export )?(declare )?(abstract )?(interface|type|class|function|const) ${name}\\b`,
    'm',
  );
  return text
    .split(/(?<!\*\/)\n(?=\/\*\*|import |export |declare |interface |type )/)
    .find((part) => declares.test(part));
}

/** The top-level declarations of a .d.ts file, and the names that it takes from its neighbours. */
function parse(path) {
  const original = readFileSync(path, 'utf8');
  const text = original
    .replace(/^\s*\/\*\*[\s\S]*?\*\/\n/gm, '')
    .replace(/^\s*(private .*|#private;)\n/gm, '')
    .replace(/\b(Options|Results)\.(?=[A-Z])/g, '');
  const file = { original, declared: new Map(), linked: new Map(), exported: [] };
  for (const statement of text.split(/\n(?=import |export |declare |interface |type )/).map((part) => part.trim())) {
    const link = /^(import|export) (?:type )?(\*|\{[^}]*\}) from '(\.[^']*)\.js';/.exec(statement);
    const name = /^(?:export )?(?:declare )?(?:abstract )?(?:interface|type|class|function|const) (\w+)/.exec(
      statement,
    )?.[1];
    if (name) file.declared.set(name, statement.replace(/^(export )?(declare )?/, ''));
    if (name && statement.startsWith('export ')) file.exported.push(name);
    if (!link) continue;
    const target = join(dirname(path), `${link[3]}.d.ts`);
    const names = link[2] === '*' ? parse(target).exported : link[2].match(/\w+(?=,| \})/g);
    for (const each of names) file.linked.set(each, target);
    if (link[1] === 'export') file.exported.push(...names);
  }
  return file;
}

/** Adds a declaration, and each one that it mentions, to `found`. */
function collect(path, name, found) {
  const { original, declared, linked } = parse(path);
  const text = declared.get(name);
  if (linked.has(name)) collect(linked.get(name), name, found);
  if (text === undefined || found.has(text)) return;
  found.set(text, { name, path, documented: documentedIn(original, name) });
  for (const word of new Set(text.replace(/'[^']*'|\w+\??(?=[:(])/g, '').match(/[A-Za-z_]\w+/g)))
    collect(path, word, found);
}

/** The names that each entry of the built package exports, and by its bare text each declaration that they reach. */
export function publicApi() {
  const declarations = new Map();
  const entries = Object.entries(manifest.exports)
    .filter(([, target]) => typeof target === 'object')
    .map(([entry, target]) => {
      const path = (target.require ?? target).types;
      const { exported } = parse(path);
      for (const name of exported) collect(path, name, declarations);
      return { entry: join(manifest.name, entry), exported };
    });
  return { entries, declarations };
}
