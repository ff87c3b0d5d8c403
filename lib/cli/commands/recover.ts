import { type Command, Option } from 'commander';
import { createSystem } from '../../base/time.js';
import { CASES, type RecoverOptions, type RecoverReport } from '../../operator/recover/options.js';
import { type ChangeFlags, withChange } from '../flags/change.js';
import { connect, sameStacks } from '../flags/connect.js';
import { parseTime, wholeNumber } from '../flags/values.js';
import { printChanges, printNotes, runChange } from '../output/run-change.js';
import { EXIT, type Terminal } from '../output/terminal.js';

const SHOWN_IDS = 5;

const MEANINGS: Record<(typeof CASES)[number], string> = {
  'as-it-stood': 'it was restored as it last stood, as after a deletion',
  'inbox-and-tables': "it went back in time, and the consumers' tables with it",
  'inbox-alone': "it went back in time, and the consumers' tables did not",
  outbox: 'it went back in time',
};

type RecoverFlags = ChangeFlags & Pick<RecoverOptions, 'case' | 'from' | 'appliedUntil'>;

function findingsOf({ tables, doubts }: RecoverReport): string[] {
  return [
    ...tables.map(({ table, kind, lastWrittenAt, oldTable }) => {
      const time = lastWrittenAt ? ` Its items go up to ${lastWrittenAt}.` : '';
      return `The ${kind} ${table} awaited its recovery.${time} ${oldTable ? `The old table is ${oldTable}.` : 'No old table was read.'}`;
    }),
    ...doubts.flatMap(({ where, count, detail, ids }) => {
      const more = count > SHOWN_IDS ? `, and ${count - SHOWN_IDS} more` : '';
      return [`${where} (${count}): ${detail}`, `  ${ids.slice(0, SHOWN_IDS).join(', ')}${more}`];
    }),
  ];
}

function printCases(terminal: Terminal, { tables }: RecoverReport, flags: RecoverFlags): void {
  for (const { table, kind } of tables) {
    terminal.print(`Say what happened to ${table}:`);
    for (const name of CASES.filter((each) => each === 'as-it-stood' || each.startsWith(kind))) {
      terminal.print(
        `  If ${MEANINGS[name]}: outbox recover ${table} --case ${name} --reason TEXT${sameStacks(flags)}`,
      );
    }
  }
}

export function addRecoverCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('recover')
    .description('list what a restored table may have forgotten, and put it to use')
    .argument('[table]', 'the restored table, if several await their recovery')
    .addOption(new Option('--case <case>', 'what happened to it; without this, nothing is changed').choices(CASES))
    .option('--from <table>', 'the old table, or a copy of it as it last stood (default: the one that was restored)')
    .option(
      '--applied-until <time>',
      'if the old inbox is gone or damaged: events published up to then were applied',
      (text) => parseTime(text, createSystem(terminal.host.clock).now()),
    )
    .option('--allow-emits', 'let events that are applied again emit again')
    .option('--force', 'go on although the case is contradicted, or a table or a subscription cannot be seen')
    .option('-y, --yes', 'do not ask')
    .option('--rate <count>', 'the most changes in a second (default: 1,000)', wholeNumber(1))
    .option('--verbose', 'print every change to stderr as it is made');
  withChange(command).action(async (table: string | undefined, flags: RecoverFlags) => {
    const { case: given, from, appliedUntil, allowEmits, force, json } = flags;
    const operator = connect(flags, terminal.host);
    const aim = { table, case: given, from, appliedUntil, allowEmits, force };
    function counted(count: RecoverReport): RecoverReport | undefined {
      if (count.tables.length === 0) return undefined;
      for (const line of findingsOf(count)) terminal.tell(line);
      printNotes(terminal, count, true);
      return count;
    }
    const report = await runChange<RecoverReport>(terminal, flags, { bulk: given !== undefined, counted }, (options) =>
      operator.recover({ ...options, ...aim }),
    );
    if (!report) return;
    const { tables, interrupted, refused } = report;
    if (json) terminal.json(report);
    else if (tables.length === 0) terminal.print('No table awaits its recovery.');
    else {
      for (const line of findingsOf(report)) terminal.print(line);
      if (given) printChanges(terminal, report);
      else printCases(terminal, report, flags);
    }
    printNotes(terminal, report, json);
    const needsPerson = refused > 0 || (!given && tables.length > 0);
    terminal.exitCode = interrupted ? EXIT.interrupted : needsPerson ? EXIT.attention : EXIT.ok;
  });
}
