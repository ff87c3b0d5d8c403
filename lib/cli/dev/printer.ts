import { sep } from 'node:path';
import { isoTime } from '../../base/time.js';
import { OWN_SOURCE } from '../../events/heartbeat.js';
import type { LocalDelivery, LocalError, LocalEvent, LocalInert, LocalLogLine } from '../../local/index.js';
import { UNKNOWN_TYPE } from '../../local/inert.js';
import { tryParse } from '../../local/wire.js';
import { aggregateOf } from '../output/columns.js';
import type { Terminal } from '../output/terminal.js';
import type { DevFlags } from './flags.js';

/** A structured line without the fields that every line has. */
function readable(line: string): string {
  const { level, message, timestamp, service, sampling_rate, xray_trace_id, frames, ...fields } = tryParse(line) ?? {};
  return level && message ? `${level} ${message} ${JSON.stringify(fields)}` : line;
}

/** Whether the whole error comes next, and says as much. A consumer's line says more if it gave up or stored nothing. */
function precedesError(line: string, { verbose }: DevFlags): boolean {
  const { message, recorded, expired } = tryParse(line) ?? {};
  return line.startsWith('Invoke Error {') || (message === 'An event failed' && recorded && !expired && !verbose);
}

/** All that `dev` prints while it runs: a line for a person, or under `--json` an object. */
export class Printer {
  /** The runtime's time, once there is one. */
  now: () => number = Date.now;
  readonly #listed = new Set<string>();
  #lastError = '';

  constructor(
    private readonly terminal: Terminal,
    private readonly flags: DevFlags,
  ) {}

  readonly event = ({ source, 'detail-type': eventType, detail }: LocalEvent): void => {
    if (source === OWN_SOURCE) return;
    const { eventId, workflowId } = detail;
    const aggregate = typeof detail.aggregate?.type === 'string' ? detail.aggregate : undefined;
    const payload = this.flags.payloads ? (detail.data ?? detail.dataRef ?? detail) : undefined;
    const fields = { source, eventType, eventId, aggregate, workflowId, payload };
    this.#print('event', fields, [eventType, eventId, aggregateOf({ aggregate }), JSON.stringify(payload)]);
  };

  readonly log = ({ path, stream, line }: LocalLogLine): void => {
    if (stream === 'stdout' && (!this.flags.verbose || tryParse(line)?._aws)) return;
    if (!this.flags.json && precedesError(line, this.flags)) return;
    this.#print('log', { function: path, stream, line }, [path, readable(line)]);
  };

  readonly error = ({ path, text, eventId }: Omit<LocalError, 'timestamp'>): void => {
    const [first, ...rest] = text.replaceAll(this.terminal.host.cwd + sep, '').split('\n');
    const repeated = text === this.#lastError && rest.length > 0;
    this.#lastError = text;
    this.#print(
      'error',
      { path, eventId, text },
      [path, eventId, first, repeated && '(as above)'],
      repeated ? [] : rest,
    );
  };

  readonly delivery = ({ source, target, body }: LocalDelivery): void => {
    const payload = this.flags.payloads ? body : undefined;
    this.#print('delivery', { source, target, payload }, [
      source,
      `sent a message to ${target}, which does not run`,
      payload,
    ]);
  };

  /** What `dev` itself did, or could not do. `detail` is the output of a tool. */
  notice(kind: string, message: string, detail = ''): void {
    this.#lastError = '';
    this.#print(
      kind,
      { message, detail: detail || undefined },
      [message],
      detail.split(/\r?\n/).filter((line) => line.trim()),
    );
  }

  /** Prints the URLs and what is inert, leaving out what it has printed before. */
  overview(urls: Record<string, string>, inert: readonly LocalInert[]): void {
    const { terminal, flags } = this;
    const isNew = (entry: unknown): boolean => this.#listed.size < this.#listed.add(JSON.stringify(entry)).size;
    const unlisted = inert.filter(isNew);
    const byType = flags.verbose ? [] : unlisted.filter(({ reason }) => reason === UNKNOWN_TYPE);
    const types = [...new Set(byType.map(({ type }) => type))];
    if (unlisted.length > 0) terminal.print('Inert, which means that it does not run here:');
    for (const { path, type, reason } of unlisted)
      if (!types.includes(type)) terminal.print(`  ${path} (${type}): ${reason}.`);
    if (types.length > 0) terminal.print(`  Every ${types.join(', ')}. --verbose lists their paths.`);
    terminal.grid(Object.entries(urls).filter(isNew));
  }

  #print(kind: string, fields: object, parts: unknown[], more: string[] = []): void {
    const at = isoTime(this.now());
    if (this.flags.json) this.terminal.json({ kind, at, ...fields }, 0);
    else
      for (const line of [[at.slice(11, 23), ...parts].filter(Boolean).join('  '), ...more]) this.terminal.print(line);
  }
}
