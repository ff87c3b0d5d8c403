import type { Command } from 'commander';
import type { EventReport } from '../../operator/look/show.js';
import { type ArchiveFlags, archiveSpanOf, withArchiveSpan } from '../flags/archive.js';
import { type CommonFlags, connect, scopeOf, withConnection, withScope } from '../flags/connect.js';
import { aggregateOf, DELIVERY, EFFECT, errorOf, stampText, statusOf } from '../output/columns.js';
import { printOmissions } from '../output/omissions.js';
import type { Terminal } from '../output/terminal.js';

function printEvent(
  terminal: Terminal,
  { eventId, stored, envelope, payload, deliveries, corrections, effects }: EventReport,
): void {
  const facts = {
    Event: eventId,
    Type: envelope && `${envelope.eventType}@${envelope.schemaVersion} from ${envelope.source}`,
    Aggregate: envelope && aggregateOf(envelope),
    Workflow: envelope?.workflowId,
    Correlation: envelope?.correlationId,
    'Caused by': envelope?.causationId,
    Committed: envelope?.occurredAt,
    Scheduled: envelope?.availableAt,
    Outbox: stored?.outbox ?? 'none of these stacks has it',
    Status: stored?.status && statusOf(stored),
    Published: stored?.publishedAt,
    Cancelled: stored?.cancelledAt,
    'Next try': stored?.status === 'pending' ? stored.dueAt : undefined,
    Attempts: stored?.attempts,
    'Last error': stored && errorOf(stored),
    Changed: stampText(stored?.audit),
  };
  terminal.grid(Object.entries(facts).filter(([, value]) => value !== undefined));
  if (deliveries.length > 0) terminal.print();
  terminal.table(deliveries, DELIVERY);
  if (corrections.length > 0) terminal.print();
  terminal.table(corrections, { CORRECTION: (row) => row.correction, ...DELIVERY });
  if (effects.length > 0) terminal.print();
  terminal.table(effects, EFFECT);
  if (payload === undefined) return;
  terminal.print();
  terminal.json(payload);
}

export function addShowCommand(program: Command, terminal: Terminal): void {
  const show = program
    .command('show')
    .description("show an event's state at the outbox and at each consumer")
    .argument('<event-id>')
    .option('--source <source>', 'which source, where two used the id')
    .option('--payload', 'include the payload');
  withConnection(withScope(withArchiveSpan(show, terminal))).action(
    async (id: string, flags: CommonFlags & ArchiveFlags & { source?: string; payload?: boolean }) => {
      const { source, payload } = flags;
      const report = await connect(flags, terminal.host).show(id, {
        ...scopeOf(flags),
        source,
        payload,
        archive: archiveSpanOf(flags),
      });
      if (flags.json) terminal.json(report);
      else printEvent(terminal, report);
      printOmissions(terminal, report.omissions, flags.json);
    },
  );
}
