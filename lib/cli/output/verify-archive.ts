import type { ArchiveVerification, MissingEvent, VerifyArchiveReport } from '../../operator/history/verify-archive.js';
import { aggregateOf } from './columns.js';
import { printOmissions } from './omissions.js';
import type { Columns, Terminal } from './terminal.js';
import { nothingMissing } from './verify-summary.js';

const ARCHIVE: Columns<ArchiveVerification> = {
  OUTBOX: (row) => row.outbox,
  OBJECTS: (row) => row.objects,
  ARCHIVED: ({ counts }) => counts.archived,
  'IN FLIGHT': ({ counts }) => counts.inFlight,
  MISSING: ({ counts }) => counts.missing,
};

export function missingLine(event: MissingEvent): string {
  return ['missing', event.outbox, event.eventId, event.eventType, aggregateOf(event)].filter(Boolean).join('  ');
}

export function printArchiveVerification(terminal: Terminal, report: VerifyArchiveReport): void {
  const { ok, interrupted, archives, findings, omissions, repair } = report;
  if (findings.length > 0) terminal.print();
  terminal.table(archives, ARCHIVE);
  printOmissions(terminal, omissions);
  if (!interrupted && findings.length > 0 && !repair) terminal.print('To write them to the archive, add --repair.');
  else if (ok && findings.length === 0) {
    terminal.print(nothingMissing(archives) ?? 'The table has no published event, so nothing was compared.');
  }
}
