import type { JSX } from 'preact';
import { number } from '../format.js';

const WIDTH = 64;
const HEIGHT = 24;
const MINUTE = 60_000;
/** Over less than this, a rate is mostly noise. */
const SHORTEST_SPAN_MS = 8000;

export interface Point {
  readonly at: string;
  readonly value: number;
}

/** The change in a minute, by the readings of the last one. */
function rateOf(points: readonly Point[], last: Point): number {
  const spanOf = ({ at }: Point): number => Date.parse(last.at) - Date.parse(at);
  const first = points.find((point) => spanOf(point) <= MINUTE) ?? last;
  return spanOf(first) < SHORTEST_SPAN_MS ? 0 : Math.round(((last.value - first.value) * MINUTE) / spanOf(first));
}

function Sparkline({ points }: { points: readonly Point[] }): JSX.Element | null {
  const times = points.map(({ at }) => Date.parse(at));
  const [start, end, highest] = [Math.min(...times), Math.max(...times), Math.max(...points.map(({ value }) => value))];
  if (start === end || highest === 0) return null;
  const line = points.map(({ value }, index) => {
    return `${(((times[index] ?? end) - start) / (end - start)) * WIDTH},${HEIGHT - 1 - (value / highest) * (HEIGHT - 3)}`;
  });
  return (
    <svg class="sparkline" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} aria-hidden="true">
      <polygon points={[`0,${HEIGHT}`, ...line, `${WIDTH},${HEIGHT}`].join(' ')} />
      <polyline points={line.join(' ')} />
    </svg>
  );
}

/** A backlog: its size, its recent course, and how fast it grows or drains. */
export function Trend({ label, points }: { label: string; points: readonly Point[] }): JSX.Element | null {
  const last = points.at(-1);
  if (!last) return null;
  const rate = rateOf(points, last);
  return (
    <span class="trend">
      <Sparkline points={points} />
      <span class="stack">
        <strong>{number(last.value)}</strong>
        <span class="muted">
          {label}
          {rate !== 0 && `, ${rate > 0 ? '+' : '−'}${number(Math.abs(rate))}/min`}
        </span>
      </span>
    </span>
  );
}
