import { once } from 'node:events';
import { realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { OutboxError } from '../../base/errors.js';
import { checkReplaceable } from '../flags/outputs-file.js';
import { EXIT, type Terminal } from '../output/terminal.js';
import { Assemblies } from './assemblies.js';
import { serveDevConsole } from './console.js';
import type { DevFlags } from './flags.js';
import { Printer } from './printer.js';
import { prompt } from './prompt.js';
import { Reloader } from './reloader.js';
import { Saves } from './saves.js';
import { Session } from './session.js';
import { synthesize } from './synth.js';

/** `closers` gets what must be closed at the end, which is done last to first. */
async function serve(terminal: Terminal, flags: DevFlags, closers: (() => unknown)[]): Promise<void> {
  const { cwd, signal } = terminal.host;
  const printer = new Printer(terminal, flags);
  const assemblies = new Assemblies();
  closers.push(() => assemblies.remove());

  // Watching starts first, so that a save during the first synthesis is not missed.
  const root = realpathSync(cwd);
  const cannotWatch = (error: unknown): void => printer.notice('problem', `Some files cannot be watched: ${error}`);
  const saves = flags.watch ? new Saves(root, resolve(root, flags.outputs), cannotWatch) : undefined;
  closers.push(() => saves?.close());

  const outdir = assemblies.create();
  const assembly = await synthesize(terminal, flags, outdir);
  if (saves && assembly !== outdir) {
    throw new OutboxError('INVALID_ARGUMENT', '--watch needs a command in --app, and not an assembly folder.');
  }
  const session = await Session.start(assembly, terminal, flags, printer);
  closers.push(() => session.aws.stop());
  const { url, stop } = await serveDevConsole(terminal, session, flags.consolePort);
  closers.push(stop);
  session.announce(url);

  if (saves) {
    const app = {
      synthesize: (cancel: AbortSignal) => synthesize(terminal, flags, assemblies.create(session.assemblies), cancel),
      update: (next: string) => session.update(next),
    };
    const reloader = new Reloader(assembly, saves, app, printer);
    closers.push(() => reloader.stop());
  }
  if (signal.aborted) return;
  // A closed or unreadable input only means that there are no commands.
  prompt(terminal.host, session, printer).catch(() => {});
  await once(signal, 'abort');
}

export async function dev(terminal: Terminal, flags: DevFlags): Promise<void> {
  checkReplaceable(resolve(terminal.host.cwd, flags.outputs));
  const closers: (() => unknown)[] = [];
  try {
    await serve(terminal, flags, closers);
  } catch (error) {
    if (!terminal.host.signal.aborted) throw error;
    terminal.exitCode = EXIT.interrupted;
  } finally {
    for (const close of closers.reverse()) await close();
  }
}
