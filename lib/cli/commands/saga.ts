import type { Command } from 'commander';
import type { SagaReport } from '../../operator/look/sagas.js';
import { quoted } from '../../operator/session/names.js';
import { type ChangeFlags, withChange } from '../flags/change.js';
import { type CommonFlags, connect, sameStacks, withConnection } from '../flags/connect.js';
import { errorOf, SAGA, shortTime } from '../output/columns.js';
import { printOmissions } from '../output/omissions.js';
import { change } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

interface SagaFlags {
  readonly subscription: string;
}

function printSaga(terminal: Terminal, saga: SagaReport, flags: CommonFlags): void {
  const { timeouts, history, workflowId, state } = saga;
  terminal.table([saga], SAGA);
  if (timeouts.length > 0) terminal.print();
  terminal.table(timeouts, {
    TIMEOUT: (row) => row.name,
    DUE: (row) => shortTime(row.dueAt),
    STATE: (row) => row.state,
    EVENT: (row) => row.eventId,
    'LAST ERROR': errorOf,
  });
  if (history.length > 0) terminal.print();
  terminal.table(history, { AT: (row) => shortTime(row.at), STEP: (row) => row.step, EVENT: (row) => row.eventId });
  if (state !== undefined) {
    terminal.print();
    terminal.json(state);
  }
  if (workflowId === undefined) return;
  terminal.print();
  terminal.print(
    `For the events of its workflow, run: outbox timeline --workflow ${quoted(workflowId)}${sameStacks(flags)}`,
  );
}

export function addSagaCommands(program: Command, terminal: Terminal): void {
  const saga = program.command('saga').description('show or end one saga');
  const named = (name: string): Command =>
    saga.command(name).argument('<key>', "the saga's key").requiredOption('--subscription <name>', "the saga's name");

  const show = named('show')
    .description("show a saga's open timeouts and history")
    .option('--state', 'include its state');
  withConnection(show).action(async (key: string, flags: CommonFlags & SagaFlags & { state?: boolean }) => {
    const { subscription, state } = flags;
    const report = await connect(flags, terminal.host).showSaga({ subscription, key, state });
    if (flags.json) terminal.json(report);
    else printSaga(terminal, report, flags);
    printOmissions(terminal, report.omissions, flags.json);
  });

  const end = named('end').description('end an open saga, with no handler run and nothing compensated');
  withChange(end, 'required').action((key: string, flags: ChangeFlags & SagaFlags & { reason: string }) => {
    const { subscription, reason } = flags;
    const operator = connect(flags, terminal.host);
    return change(terminal, flags, false, (options) => operator.endSaga({ ...options, subscription, key, reason }));
  });
}
