// documented-names.json lists what the released docs show. Each name stays, or the changelog says what took its place.
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { Terminal } from '../../lib/cli/output/terminal.js';
import { createProgram } from '../../lib/cli/program.js';
import { METRIC_UNITS } from '../../lib/deployment/metric-names.js';
import { publicApi } from '../support/declarations.js';
import documented from './documented-names.json' with { type: 'json' };

const changelog = readFileSync('CHANGELOG.md', 'utf8');
const isAnnounced = (name) => new RegExp(`\`([^\`\n]*[ .])?${name}(?![\\w-])`).test(changelog);
const lost = (names, kept) => names.split(' ').filter((name) => name && !kept.includes(name) && !isAnnounced(name));

function flagsByCommand(command, path) {
  const children = command.commands.flatMap((child) => flagsByCommand(child, `${path} ${child.name()}`));
  return [[path, command.options.map(({ long }) => long)], ...children];
}

it('keeps each export and error code', () => {
  const { entries, declarations } = publicApi();
  for (const [name, names] of Object.entries(documented.exports)) {
    expect(lost(names, entries.find(({ entry }) => entry === name)?.exported ?? []), name).toEqual([]);
  }
  const codes = [...declarations.keys()].find((text) => text.startsWith('type OutboxErrorCode'));
  expect(lost(documented.errorCodes, codes.match(/\w+/g))).toEqual([]);
});

it('keeps each command and flag', () => {
  const commands = new Map(flagsByCommand(createProgram(new Terminal(process)), 'outbox'));
  for (const [command, flags] of Object.entries(documented.commands)) {
    if (commands.has(command)) expect(lost(flags, commands.get(command)), command).toEqual([]);
    else expect(isAnnounced(command), command).toBe(true);
  }
});

it('keeps each metric', () => {
  expect(lost(documented.metrics, Object.keys(METRIC_UNITS))).toEqual([]);
});
