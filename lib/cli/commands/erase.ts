import { resolve } from 'node:path';
import type { Command } from 'commander';
import { OutboxError } from '../../base/errors.js';
import type { EraseOptions } from '../../operator/erase/selector.js';
import { type ChangeFlags, withBulk, withChange } from '../flags/change.js';
import { connect } from '../flags/connect.js';
import { EVERY_FORM, FORMS, type Kind, parseRequest, type Request, readRequestsFile } from '../flags/erasure-file.js';
import { repeated } from '../flags/values.js';
import { change } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

interface EraseFlags extends ChangeFlags, Partial<Record<Kind | 'file', string[]>> {
  readonly source?: string;
  readonly whole?: boolean;
  readonly reason: string;
}

/** Not the flags' parser, whose error quotes the value. */
function requestsOf(flags: EraseFlags): Request[] {
  return (Object.keys(FORMS) as Kind[]).flatMap((kind) =>
    (flags[kind] ?? []).map((text) => {
      const request = parseRequest(kind, text);
      if (request) return request;
      throw new OutboxError('INVALID_ARGUMENT', `Give each ${kind} as ${FORMS[kind]}.`);
    }),
  );
}

function aimOf(flags: EraseFlags, cwd: string): EraseOptions {
  const { file = [], source, whole, reason } = flags;
  const requests = [requestsOf(flags), ...file.map((path) => readRequestsFile(resolve(cwd, path)))].flat();
  function all<T>(kind: Kind, make: (first: string, second: string) => T): T[] | undefined {
    const found = requests.filter(([each]) => each === kind).map(([, first, second]) => make(first, second));
    return found.length > 0 ? found : undefined;
  }
  const pairs = all('metadata', (key, value) => ({ key, value }));
  const valuesOf = (key: string) => pairs?.filter((pair) => pair.key === key).map(({ value }) => value) ?? [];
  const keys = [...new Set(pairs?.map(({ key }) => key))].slice(0, 2);
  return {
    aggregates: all('aggregate', (type, id) => ({ type, id })),
    workflowIds: all('workflow', (id) => id),
    ids: all('event', (id) => id),
    metadata: pairs && Object.fromEntries(keys.map((key) => [key, valuesOf(key)])),
    sagas: all('saga', (subscription, key) => ({ subscription, key })),
    source,
    whole,
    reason,
  };
}

async function erase(terminal: Terminal, flags: EraseFlags): Promise<void> {
  const aim = aimOf(flags, terminal.host.cwd);
  const operator = connect(flags, terminal.host);
  const beforeAsking = 'Each change erases one copy of an event. That cannot be undone.';
  const onWait = (seconds: number): void =>
    terminal.tell(`Waiting ${seconds} seconds, until no function can still hold an earlier copy.`);
  await change(terminal, flags, true, (options) => operator.erase({ ...options, ...aim, onWait }), { beforeAsking });
}

export function addEraseCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('erase')
    .description("remove a person's data for good, from the tables, the archive and S3")
    .argument('[ids...]', 'these events')
    .option('--aggregate <type/id>', 'every event of this aggregate; repeat it for several', repeated)
    .option('--workflow <id>', 'every event of this workflow; repeat it for several', repeated)
    .option('--metadata <key=value>', 'every event with this value; repeat it for several of one key', repeated)
    .option('--saga <name/key>', 'the state of this saga; repeat it for several', repeated)
    .option('--file <path>', `a line for each of: ${EVERY_FORM}; repeat it for several`, repeated)
    .option('--source <source>', 'only events of this source')
    .option('--whole', 'remove the whole payload, even of events that list their personal fields');
  withChange(withBulk(command, 2000), 'required').action((ids: string[], flags: EraseFlags) =>
    erase(terminal, { ...flags, event: ids }),
  );
}
