import Table from 'cli-table3';
import type { Fault } from 'dynamodb-outbox/testing';

export interface Check {
  readonly what: string;
  readonly expected: number | string;
  readonly found: number | string;
}

export interface Report {
  /** By what each did. */
  readonly faults: Readonly<Record<string, Fault>>;
  readonly checks: readonly Check[];
  /** The last line under `--json`. */
  readonly summary: Readonly<Record<string, number | string | boolean>>;
}

/** Progress goes to stderr, so that stdout holds only the result. */
export function announce(step: string): void {
  console.error(step);
}

function formatReport({ faults, checks, summary }: Report): string {
  const style = { head: [], border: [], compact: true };
  const table = new Table({
    head: ['Read back', 'Expected', 'Found', ''],
    colAligns: ['left', 'right', 'right'],
    style,
  });
  table.push(
    ...checks.map(({ what, expected, found }) => [what, expected, found, expected === found ? 'ok' : 'WRONG']),
  );
  const injected = Object.entries(faults).map(([what, { hits }]) => `  ${hits} x ${what}`);
  return ['Faults injected:', ...injected, `Duplicates dropped: ${summary.duplicatesDropped}`, table.toString()].join(
    '\n',
  );
}

/** Runs a demonstration and prints its report. The exit code is 1 unless every check holds. */
export async function demonstrate(run: () => Promise<Report>, json = false): Promise<void> {
  // `npx cdk synth` is what validates the template.
  process.env.CDK_VALIDATION = 'false';
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const report = await run();
  const passed = report.checks.every(({ expected, found }) => expected === found);
  console.log(formatReport(report));
  console.log(passed ? 'Everything took effect exactly once.' : 'Something did not take effect exactly once.');
  if (json) console.log(JSON.stringify(report.summary));
  process.exitCode = passed ? 0 : 1;
}
