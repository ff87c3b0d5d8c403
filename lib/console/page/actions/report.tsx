import type { JSX } from 'preact';
import type { Change, ChangeReport } from '../../../operator/index.js';
import type { Job } from '../../protocol.js';
import { adviceText } from '../advice.js';
import { Badge, type Tone } from '../components/basics.js';
import { capitalized, number } from '../format.js';

const TONES: Record<Change['outcome'], Tone> = { refused: 'bad', changed: 'good', unchanged: 'neutral' };
const OUTCOMES = Object.keys(TONES) as Change['outcome'][];

export function reportOf(job: Job | undefined): ChangeReport | undefined {
  const result = job?.result as (ChangeReport & { repair?: ChangeReport }) | undefined;
  return job?.operation === 'verify' ? result?.repair : result;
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
export function Changes({ report, open }: { report: ChangeReport; open: boolean }): JSX.Element | null {
  const { changes, dryRun, changed, unchanged, refused } = report;
  if (changes.length === 0) return null;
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
              <code>{change.id}</code> {adviceText(change)}
            </span>
          </li>
        ))}
      </ul>
    </details>
  );
}
