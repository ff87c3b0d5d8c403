import type { Command } from 'commander';
import { SECOND } from '../../base/time.js';
import { type CommonFlags, connect, scopeOf, withConnection, withScope } from '../flags/connect.js';
import { parseDuration } from '../flags/values.js';
import { printOmissions } from '../output/omissions.js';
import { EXIT, type Terminal } from '../output/terminal.js';

export function addDoctorCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('doctor')
    .description('check the deployed wiring, and send a heartbeat through it')
    .option('--timeout <duration>', 'how long to wait for the heartbeat (default: 20s)', parseDuration)
    .option('--no-heartbeat', 'send none, and so write nothing');
  withConnection(withScope(command)).action(async (flags: CommonFlags & { timeout?: number; heartbeat: boolean }) => {
    const timeoutSeconds = flags.timeout && Math.ceil(flags.timeout / SECOND);
    const { heartbeat } = flags;
    const report = await connect(flags, terminal.host).doctor({ ...scopeOf(flags), timeoutSeconds, heartbeat });
    terminal.exitCode = report.ok ? EXIT.ok : EXIT.attention;
    if (flags.json) return terminal.json(report);
    terminal.grid(report.checks.map(({ ok, where, check, detail }) => [ok ? 'ok' : 'FAILED', where, check, detail]));
    const failed = report.checks.filter(({ ok }) => !ok).length;
    terminal.print(failed > 0 ? `${failed} of ${report.checks.length} checks failed.` : 'The wiring is sound.');
    printOmissions(terminal, report.omissions);
  });
}
