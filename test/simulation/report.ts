import type { Simulator } from './bundle.js';

const SHOWN_LINES = 60;

/** Replays a failed seed with its trace on, and keeps the lines about what the violation concerns. */
export async function explainFailure({ simulate }: Simulator, seed: number, only: string): Promise<string> {
  const trace: string[] = [];
  const { violation } = await simulate(seed, { trace, only });
  if (!violation) throw new Error(`Seed ${seed} passed when it was replayed, so the simulation is not deterministic.`);
  const { rule, message, subject } = violation;
  const names = [subject, ...(message.match(/\be\d+\b/g) ?? [])].filter((name) => name !== undefined);
  const relevant = new RegExp(`\\b(${[...names, 'FAULTS', 'REPAIRS', 'DEPLOY', 'TRIAL', 'VIOLATION'].join('|')})\\b`);
  const lines = trace.filter((line) => subject === undefined || relevant.test(line));
  return [
    `Seed ${seed} breaks ${rule}: ${message}`,
    ...(lines.length > SHOWN_LINES ? [`  (${lines.length - SHOWN_LINES} earlier lines)`] : []),
    ...lines.slice(-SHOWN_LINES),
    `For every step: npm run simulate -- --seed ${seed} --only ${only} --trace`,
    '',
  ].join('\n');
}

export function addCounts(totals: Record<string, number>, counts: Record<string, number>): void {
  for (const [name, count] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + count;
}

export function formatCounts(title: string, counts: Record<string, number>): string {
  const rows = Object.keys(counts)
    .sort()
    .map((name) => `${counts[name].toLocaleString('en-US').padStart(12)}  ${name}`);
  return [title, ...rows].join('\n');
}
