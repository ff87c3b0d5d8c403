import { readFileSync } from 'node:fs';

/** A page's fenced blocks of one language. `name` is the path on a block's first line, if it has one. */
export function samplesIn(page, language = 'ts') {
  const blocks = readFileSync(page, 'utf8').matchAll(new RegExp(`^\`\`\`${language}\n([\\s\\S]*?)^\`\`\`$`, 'gm'));
  return Array.from(blocks, ([, code]) => ({ name: /^\/\/ (src\/\S+\.ts)\n/.exec(code)?.[1], code }));
}

/** The code of each `@example` in a source file's doc comments. It is undefined for one that has no ts block. */
export function examplesIn(file) {
  const comments = readFileSync(file, 'utf8').match(/\/\*\*[\s\S]*?\*\//g) ?? [];
  return comments
    .flatMap((comment) =>
      comment
        .replace(/^ *\* ?/gm, '')
        .split('@example')
        .slice(1),
    )
    .map((example) => /^```ts\n([\s\S]*?)^```$/m.exec(example)?.[1]);
}

export const TUTORIAL = 'docs/learn/tutorial.md';

/**
 * Changes `files` as a block of the tutorial says, and gives the name of the file. A block is a whole file, lines for
 * its end, or a diff of one line.
 */
export function applyChange(files, block) {
  const [, add, name, code] = /^\/\/ (Add to )?(src\/\S+)\n([\s\S]*)/.exec(block);
  const [, before, after] = /^-(.*)\n\+(.*)\n$/.exec(code) ?? [];
  if ((add || before) && !files[name]?.includes(before ?? '')) throw new Error(`This does not fit ${name}:\n${code}`);
  if (before) files[name] = files[name].replace(before, () => after);
  else files[name] = add ? `${files[name]}\n${block}` : block;
  return name;
}
