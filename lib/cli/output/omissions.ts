import type { Omission } from '../../operator/index.js';
import { EXIT, type Terminal } from './terminal.js';

/** Says what a command did not cover, on stderr beside JSON, and exits with 1 if that needs attention. */
export function printOmissions(terminal: Terminal, omissions: readonly Omission[], json = false): void {
  const lines = omissions.map(({ where, detail }) =>
    where && !detail.startsWith(where) ? `${where}: ${detail}` : detail,
  );
  for (const line of new Set(lines)) terminal[json ? 'tell' : 'print'](line);
  if (omissions.some(({ needsAttention }) => needsAttention)) terminal.exitCode = EXIT.attention;
}
