import { relative, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import Table from 'cli-table3';
import type { Clock } from '../../base/time.js';

type Output = NodeJS.WritableStream & { readonly isTTY?: boolean };

/** What the command takes from its process. */
export interface Host {
  readonly stdin: NodeJS.ReadableStream & { readonly isTTY?: boolean };
  readonly stdout: Output;
  readonly stderr: Output;
  readonly env: NodeJS.ProcessEnv;
  readonly cwd: string;
  /** Aborted by Ctrl-C. */
  readonly signal: AbortSignal;
  readonly clock?: Partial<Clock>;
}

export const EXIT = { ok: 0, attention: 1, error: 2, interrupted: 130 } as const;

/** What a terminal would act on, or would use to reorder text. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

function safeText(text: unknown): string {
  return String(text ?? '').replace(UNSAFE, escaped);
}

/** JSON with the same value. Its only raw newlines are those of its layout. */
export function safeJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, undefined, indent).split('\n').map(safeText).join('\n');
}

const BORDERS = ['top', 'bottom'].flatMap((side) => [side, `${side}-mid`, `${side}-left`, `${side}-right`]);
const LINES = [...BORDERS, 'left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid', 'middle'];

/** Every row is padded to the longest cell, so one huge stored text would be paid for in each. */
const MAX_CELL_CHARACTERS = 1200;

function cellOf(value: unknown): string {
  const text = String(value ?? '');
  return safeText(text.length > MAX_CELL_CHARACTERS ? `${text.slice(0, MAX_CELL_CHARACTERS)}... (see --json)` : text);
}

export type Columns<Row> = Readonly<Record<string, (row: Row) => unknown>>;

/** All output passes through here, so that no stored text reaches the terminal as it is. */
export class Terminal {
  exitCode: number = EXIT.ok;

  constructor(readonly host: Host) {}

  /** A path that the user typed. It stays relative, so that reports name files as the user would. */
  locate(path: string): string {
    return relative(process.cwd(), resolve(this.host.cwd, path)) || '.';
  }

  print(line = ''): void {
    this.host.stdout.write(`${safeText(line)}\n`);
  }

  /** For what is not the command's result, and so must stay out of a pipe. */
  tell(line: string): void {
    this.host.stderr.write(`${safeText(line)}\n`);
  }

  json(value: unknown, indent = 2): void {
    this.host.stdout.write(`${safeJson(value, indent)}\n`);
  }

  /** Writes a JSON array an entry at a time, between `before` and the text that `end` is given. */
  jsonArray(before = ''): { add(entry: unknown): void; end(after?: string): void } {
    const { stdout } = this.host;
    let count = 0;
    return {
      add: (entry) => void stdout.write(`${count++ === 0 ? `${before}[` : ','}\n${safeJson(entry)}`),
      end: (after = '') => void stdout.write(`${count === 0 ? `${before}[` : '\n'}]${after}\n`),
    };
  }

  /** A column that is empty in every row is left out. */
  table<Row>(rows: readonly Row[], columns: Columns<Row>): void {
    const filled = Object.entries(columns).filter(([, cell]) => rows.some((row) => (cell(row) ?? '') !== ''));
    this.grid([filled.map(([name]) => name), ...rows.map((row) => filled.map(([, cell]) => cell(row)))]);
  }

  grid(rows: readonly (readonly unknown[])[]): void {
    const table = new Table({
      chars: Object.fromEntries(LINES.map((name) => [name, ''])),
      style: { head: [], border: [], 'padding-left': 0, 'padding-right': 2 },
    });
    for (const row of rows) table.push(row.map(cellOf));
    for (const line of table.toString().split('\n')) if (line.trim()) this.print(line.trimEnd());
  }

  async confirm(question: string): Promise<boolean> {
    const { stdin: input, stderr, signal } = this.host;
    stderr.write(`${safeText(question)} [y/N] `);
    const lines = createInterface({ input, signal });
    try {
      // The end of input, and Ctrl-C, give no line and so mean no.
      const { value = '' } = await lines[Symbol.asyncIterator]().next();
      return /^y(es)?$/i.test(value.trim());
    } finally {
      lines.close();
    }
  }
}
