import type { JSX } from 'preact';
import type { Change, ChangeReport, Omission } from '../../../operator/index.js';
import type { Job } from '../../protocol.js';
import { eventAddress, searchAddress } from '../address.js';
import { adviceText } from '../advice.js';
import { Badge, type Tone } from '../components/basics.js';
import { capitalized, number } from '../format.js';

const TONES: Record<Change['outcome'], Tone> = { refused: 'bad', changed: 'good', unchanged: 'neutral' };
const OUTCOMES = Object.keys(TONES) as Change['outcome'][];

export function reportOf(job: Job | undefined): ChangeReport | undefined {
  const result = job?.result as (ChangeReport & { repair?: ChangeReport }) | undefined;
  return job?.operation === 'verify' ? result?.repair : result;
}

/** What it left out and is only worth knowing. The rest is among its refusals. */
export function notesOf({ omissions }: ChangeReport): Omission[] {
  return omissions.filter(({ needsAttention }) => !needsAttention);
}

const OF_MESSAGES = ['sent-unreadable', 'letter-deleted', 'letter-is-only-copy'];

/** Nothing for a mapping, a schedule or a message, which have no page. */
function addressOf({ id, advice }: Change, { operation, options }: Job): string | undefined {
  if (id === '*' || OF_MESSAGES.includes(advice.code)) return undefined;
  if (['pause', 'resume', 'unschedule'].includes(operation)) return undefined;
  const isOfEffect = advice.code.startsWith('effect-') && advice.code !== 'effect-running';
  if (isOfEffect || operation === 'skip' || operation === 'endSaga') return searchAddress(id);
  return eventAddress({ eventId: id, source: options.source as string | undefined });
}

function Subject({ change, job }: { change: Change; job: Job }): JSX.Element {
  const to = addressOf(change, job);
  const isOfPlace = change.id === '*' || job.operation === 'pause' || job.operation === 'resume';
  const id = <code class="id">{isOfPlace ? change.where : change.id}</code>;
  return to ? <a href={to}>{id}</a> : id;
}

export function Tally({ counts }: { counts: readonly (readonly [label: string, count: number, tone: Tone])[] }) {
  return (
    <dl class="tally">
      {counts.map(([label, count, tone]) => (
        <div key={label} class={count > 0 ? tone : undefined}>
          <dt>{label}</dt>
          <dd>{number(count)}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Each change in words, with the refusals first. */
export function Changes({ job, open }: { job: Job; open: boolean }): JSX.Element | null {
  const report = reportOf(job);
  if (!report?.changes.length) return null;
  const { changes, dryRun, changed, unchanged, refused } = report;
  const partial = changes.length < changed + unchanged + refused;
  return (
    <details open={open}>
      <summary>
        {dryRun ? 'What would happen' : 'What happened'}
        {partial && ` (the first ${number(changes.length)})`}
      </summary>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it. */}
      <ul class="changes" tabIndex={0} aria-label="Changes">
        {OUTCOMES.flatMap((wanted) => changes.filter(({ outcome }) => outcome === wanted)).map((change, index) => (
          <li key={index}>
            {dryRun && change.outcome === 'changed' ? (
              <Badge tone="info">Planned</Badge>
            ) : (
              <Badge tone={TONES[change.outcome]}>{capitalized(change.outcome)}</Badge>
            )}
            <span>
              <Subject change={change} job={job} /> {adviceText(change)}
            </span>
          </li>
        ))}
      </ul>
    </details>
  );
}
