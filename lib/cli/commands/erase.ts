import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { errorName, OutboxError } from '../../base/errors.js';
import type { EraseOptions } from '../../operator/erase/selector.js';
import type { SagaId } from '../../operator/reading/sagas.js';
import type { AggregateId } from '../../operator/session/names.js';
import { parseAggregateName } from '../../operator/session/names.js';
import { type ChangeFlags, withBulk, withChange } from '../flags/change.js';
import { connect } from '../flags/connect.js';
import { repeated } from '../flags/values.js';
import { change } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

const KINDS = ['aggregate', 'workflow', 'event', 'metadata', 'saga'] as const;

type Kind = (typeof KINDS)[number];
type Named = Record<Kind, string[]>;
type EraseFlags = ChangeFlags &
  Partial<Named> & { readonly file?: string; readonly source?: string; readonly reason: string };

const refusal = (message: string): OutboxError => new OutboxError('INVALID_ARGUMENT', message);

function readText(path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw refusal(`Could not read ${path} (${errorName(error)}). It must be a text file, saved as UTF-8.`);
  }
}

/** A line is never quoted in an error, since it names a person. */
function addFromFile(named: Named, path: string): void {
  for (const [index, line] of readText(path)
    .split(/\r\n?|\n/)
    .entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, word = '', value = ''] = /^(\S+)\s+(.+)$/.exec(line.trim()) ?? [];
    const kind = KINDS.find((each) => each === word.toLowerCase());
    if (!kind || ((kind === 'aggregate' || kind === 'saga') && !/^[^/]+\/./.test(value))) {
      throw refusal(
        `Line ${index + 1} of ${path} must be aggregate TYPE/ID, workflow ID, event ID, metadata KEY=VALUE or saga NAME/KEY.`,
      );
    }
    named[kind].push(value);
  }
}

function metadataOf(pairs: readonly string[]): Record<string, string[]> {
  const values = new Map<string, string[]>();
  for (const pair of pairs) {
    const [, key, value] = /^([^=]+)=(.+)$/s.exec(pair) ?? [];
    if (!key || !value) throw refusal('Give metadata as a key and a value, such as customer=c7.');
    if (!values.has(key)) values.set(key, []);
    values.get(key)?.push(value);
  }
  return Object.fromEntries(values);
}

/** Not the flags' parser, whose error only Commander prints. */
function parseAggregate(text: string): AggregateId {
  const aggregate = parseAggregateName(text);
  if (!aggregate) throw refusal('Give an aggregate as its type and id, such as customer/42.');
  return aggregate;
}

function parseSaga(text: string): SagaId {
  const [, name, key] = /^([^/]+)\/(.+)$/s.exec(text) ?? [];
  if (!name || !key) throw refusal('Give a saga as its name and key, such as checkout/42.');
  return { subscription: name.replaceAll('%2F', '/'), key };
}

function aimOf(ids: string[], flags: EraseFlags, cwd: string): EraseOptions {
  const { aggregate = [], workflow = [], metadata = [], saga = [], file, source, reason } = flags;
  const named: Named = { aggregate, workflow, event: ids, metadata, saga };
  if (file !== undefined) addFromFile(named, resolve(cwd, file));
  const some = (kind: Kind): string[] | undefined => (named[kind].length > 0 ? named[kind] : undefined);
  return {
    aggregates: some('aggregate')?.map(parseAggregate),
    workflowIds: some('workflow'),
    ids: some('event'),
    metadata: some('metadata') && metadataOf(named.metadata),
    sagas: some('saga')?.map(parseSaga),
    source,
    reason,
  };
}

async function erase(terminal: Terminal, ids: string[], flags: EraseFlags): Promise<void> {
  const aim = aimOf(ids, flags, terminal.host.cwd);
  const operator = connect(flags, terminal.host);
  const beforeAsking = 'Each change erases one copy of an event. That cannot be undone.';
  await change(terminal, flags, true, (options) => operator.erase({ ...options, ...aim }), { beforeAsking });
}

export function addEraseCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('erase')
    .description("remove events' payloads for good, from the tables, the archive and S3")
    .argument('[ids...]', 'these events')
    .option('--aggregate <type/id>', 'every event of this aggregate; repeat it for several', repeated)
    .option('--workflow <id>', 'every event of this workflow; repeat it for several', repeated)
    .option('--metadata <key=value>', 'every event with this value; repeat it for several of one key', repeated)
    .option('--saga <name/key>', 'the state of this saga, which must be over; repeat it for several', repeated)
    .option(
      '--file <path>',
      'a line for each: aggregate TYPE/ID, workflow ID, event ID, metadata KEY=VALUE or saga NAME/KEY',
    )
    .option('--source <source>', 'only events of this source');
  withChange(withBulk(command), 'required').action((ids: string[], flags: EraseFlags) => erase(terminal, ids, flags));
}
