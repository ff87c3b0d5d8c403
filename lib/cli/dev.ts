import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { isoTime } from '../base/time.js';
import { OWN_SOURCE } from '../events/heartbeat.js';
import type { LocalEvent, LocalLogLine } from '../local/index.js';
import { startRuntime } from '../local/start.js';
import { tryParse } from '../local/wire.js';
import { aggregateOf } from './columns.js';
import { functionUrls } from './function-urls.js';
import { checkReplaceable, writeOutputsFile } from './outputs-file.js';
import { type AppFlags, synthesize } from './synth.js';
import { EXIT, type Terminal } from './terminal.js';

export interface DevFlags extends AppFlags {
  readonly outputs: string;
  readonly port?: number;
  readonly ignoreType?: string[];
  readonly payloads?: boolean;
  readonly verbose?: boolean;
  readonly json?: boolean;
}

function clockTime(milliseconds: number): string {
  return isoTime(milliseconds).slice(11, 23);
}

function printEvent(
  terminal: Terminal,
  flags: DevFlags,
  { source, 'detail-type': eventType, detail }: LocalEvent,
): void {
  if (source === OWN_SOURCE) return;
  const { eventId, workflowId } = detail;
  const aggregate = typeof detail.aggregate?.type === 'string' ? detail.aggregate : undefined;
  const payload = flags.payloads ? (detail.data ?? detail.dataRef ?? detail) : undefined;
  const now = Date.now();
  const entry = { kind: 'event', at: isoTime(now), source, eventType, eventId, aggregate, workflowId, payload };
  const parts = [clockTime(now), eventType, eventId, aggregateOf({ aggregate }), JSON.stringify(payload)];
  if (flags.json) terminal.json(entry, 0);
  else terminal.print(parts.filter(Boolean).join('  '));
}

/** A structured line without the fields that every line has. */
function readable(line: string): string {
  const { level, message, timestamp, service, sampling_rate, xray_trace_id, ...fields } = tryParse(line) ?? {};
  return level && message ? `${level} ${message} ${JSON.stringify(fields)}` : line;
}

function printLog(terminal: Terminal, flags: DevFlags, { path, stream, line, timestamp }: LocalLogLine): void {
  if (stream === 'stdout' && (!flags.verbose || tryParse(line)?._aws)) return;
  if (flags.json) terminal.json({ kind: 'log', at: isoTime(timestamp), function: path, stream, line }, 0);
  else terminal.print(`${clockTime(timestamp)}  ${path}  ${readable(line)}`);
}

async function serve(terminal: Terminal, flags: DevFlags, assembly: string, outputs: string): Promise<void> {
  const { signal } = terminal.host;
  const { aws, runtime } = await startRuntime({
    assembly,
    port: flags.port,
    conflicts: true,
    ignoreResourceTypes: flags.ignoreType,
    onEvent: (event) => printEvent(terminal, flags, event),
    onLog: (entry) => printLog(terminal, flags, entry),
  });
  try {
    const { endpoint, region } = aws.clientConfig;
    const urls = functionUrls(runtime);
    writeOutputsFile(outputs, aws.outputs, aws.clientConfig);
    if (flags.json) terminal.json({ kind: 'ready', endpoint, region, outputs, functionUrls: urls }, 0);
    else {
      terminal.grid([['Endpoint of every service', `${endpoint} (${region})`], ...Object.entries(urls)]);
      terminal.print(`Ready. In another terminal: outbox status --outputs ${flags.outputs}`);
      terminal.print('Ctrl-C stops it, and nothing is kept.');
    }
    if (!signal.aborted) await once(signal, 'abort');
  } finally {
    await aws.stop();
  }
}

export async function dev(terminal: Terminal, flags: DevFlags): Promise<void> {
  const outputs = resolve(terminal.host.cwd, flags.outputs);
  checkReplaceable(outputs);
  const outdir = mkdtempSync(join(tmpdir(), 'outbox-dev-'));
  try {
    await serve(terminal, flags, await synthesize(terminal, flags, outdir), outputs);
  } catch (error) {
    if (!terminal.host.signal.aborted) throw error;
    terminal.exitCode = EXIT.interrupted;
  } finally {
    rmSync(outdir, { recursive: true, force: true });
  }
}
