import { homedir } from 'node:os';
import { BY_HAND } from './checklist.js';
import type { Result } from './checks.js';
import type { Leftover } from './remove.js';

export interface Run {
  readonly stackName: string;
  readonly region: string;
  readonly onAws: boolean;
  readonly customerKey?: boolean;
  readonly version: string;
  readonly startedAt: number;
  readonly minutes: number;
  readonly results: readonly Result[];
  readonly leftovers: readonly Leftover[];
}

const MAX_DETAIL = 1000;

const PRIVATE: [RegExp, string][] = [
  [/arn:aws[\w-]*:[^\s'",]+/g, '[ARN]'],
  [/\b(https?|s3):\/\/[^\s'",]+/g, '[URL]'],
  [/[\w.+-]+@[\w-]+(\.[\w-]+)+/g, '[email]'],
  [/\bA[A-Z]{2}A[A-Z0-9]{16,}\b/g, '[id]'],
  [/(?<!\d)\d{12}(?!\d)/g, '[account]'],
  // Such as a session token, or the encoded part of a denial.
  [/[\w+/=-]{100,}/g, '[token]'],
];

function redact(text: string, env: NodeJS.ProcessEnv): string {
  const secrets = [env.AWS_SESSION_TOKEN, env.AWS_SECRET_ACCESS_KEY, homedir()].filter((each) => each?.length > 8);
  const without = secrets.reduce((rest, secret) => rest.replaceAll(secret, '[private]'), text);
  return PRIVATE.reduce((rest, [pattern, name]) => rest.replace(pattern, name), without);
}

function table(heading: string, columns: string[], rows: string[][]): string[] {
  if (rows.length === 0) return [];
  const lines = [columns, columns.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  return [heading, lines.join('\n')];
}

/** Whether it exits with 0. What is left to do by hand does not count. */
export const hasPassed = ({ results, leftovers }: Run): boolean =>
  results.every(({ outcome }) => outcome === 'passed') && leftovers.length === 0;

/** Markdown for a public issue. What AWS or a tool wrote is redacted, and shown as code so that it stays text. */
export function reportOf(run: Run, env: NodeJS.ProcessEnv): string {
  function quoted(text = ''): string {
    const line = redact(text, env)
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .replaceAll('`', "'")
      .replaceAll('|', '\\|');
    return `\`${line.length > MAX_DETAIL ? `${line.slice(0, MAX_DETAIL)}...` : line}\``;
  }
  const having = (outcome: Result['outcome'], part?: Result['part']) =>
    run.results.filter((result) => result.outcome === outcome && (part ?? result.part) === result.part);
  const counts = (part: Result['part']) =>
    (['passed', 'failed', 'not checked'] as const).map((outcome) => `${having(outcome, part).length}`);
  const cases = having('not checked', 'cases');
  const otherKey = run.customerKey
    ? ['The keys that AWS owns, and so SSE-SQS behind a rule', 'Run it without `--customer-key`']
    : ['A customer managed key', 'Run it with `--customer-key`'];
  const emulated = !run.onAws || Object.keys(env).some((name) => name.startsWith('AWS_ENDPOINT_URL') && env[name]);
  const where = emulated ? '**a custom endpoint, so this says nothing of AWS**' : 'AWS';
  const date = new Date(run.startedAt).toISOString().slice(0, 10);

  return `${[
    `## \`npm run test:aws\` ${hasPassed(run) ? 'passed' : 'did not pass'}`,
    `dynamodb-outbox ${run.version}, on ${date} in ${run.region}, against ${where}. It took ${run.minutes} min.`,
    ...table(
      '### Summary',
      ['Part', 'Passed', 'Failed', 'Not checked'],
      [
        ['Checklist', ...counts('checklist')],
        ['Conformance cases', ...counts('cases')],
      ],
    ),
    ...table(
      '### Failed',
      ['Check', 'What happened'],
      having('failed').map(({ name, detail }) => [name, quoted(detail)]),
    ),
    ...table(
      '### Passed',
      ['Check', 'Measured'],
      having('passed', 'checklist').map(({ name, detail = '' }) => [name, detail]),
    ),
    ...table(
      '### Not checked',
      ['Check', 'Why'],
      [
        ...having('not checked', 'checklist').map(({ name, detail }) => [name, detail]),
        ...(cases.length > 0
          ? [[`${cases.length} conformance cases, from "${cases[0].name}" on`, cases[0].detail]]
          : []),
        otherKey,
        ...Object.entries(BY_HAND),
      ],
    ),
    ...(run.leftovers.length > 0
      ? table(
          '### Not removed',
          ['What', 'Why'],
          run.leftovers.map(({ what, why }) => [quoted(what), quoted(why)]),
        )
      : ['### Removed', `The stack ${run.stackName} is gone, and no table, bucket, queue or log group has its name.`]),
    [
      'DynamoDB keeps a free backup of a deleted outbox or inbox table for 35 days, which nobody can delete.',
      ...(run.customerKey ? ['KMS deletes the key after 7 days.'] : []),
    ].join(' '),
  ].join('\n\n')}\n`;
}
