import type { Clock } from '../clock.js';
import { History, MEGABYTE } from '../history.js';
import type { LocalDatapoint, LocalMetric } from '../types.js';
import { asList, type Json, tryParse } from '../wire.js';

const MAX_DATAPOINTS = 200_000;
const MAX_PER_LINE = 100;
const MAX_PAST_MS = 14 * 86_400_000;
const MAX_FUTURE_MS = 2 * 3_600_000;

export class Metrics {
  readonly #datapoints = new History<LocalDatapoint>(MAX_DATAPOINTS, 64 * MEGABYTE);

  constructor(private readonly clock: Clock) {}

  put(
    namespace: string,
    name: string,
    dimensions: Record<string, string>,
    value: number,
    unit = 'Count',
    timestamp = this.clock.now(),
  ): void {
    this.#datapoints.add({ namespace, name, dimensions, value, unit, timestamp });
  }

  /** Takes the metrics from a log line in the embedded format. Like CloudWatch, it ignores a line that breaks the rules. */
  extract(line: string): void {
    const root = line.startsWith('{') && line.includes('"_aws"') ? tryParse(line) : undefined;
    const timestamp = root?._aws?.Timestamp;
    const age = this.clock.now() - timestamp;
    if (!(age <= MAX_PAST_MS && age >= -MAX_FUTURE_MS)) return;

    const found: Parameters<Metrics['put']>[] = [];
    for (const directive of asList<Json>(root._aws.CloudWatchMetrics)) {
      const metrics = asList<Json>(directive?.Metrics);
      if (typeof directive?.Namespace !== 'string' || metrics.length > MAX_PER_LINE) return;
      for (const set of directive.Dimensions?.length ? asList<Json>(directive.Dimensions) : [[]]) {
        const names = asList<string>(set);
        if (!names.every((name) => typeof root[name] === 'string' && /^[ -~]{1,1024}$/.test(root[name]))) return;
        const dimensions = Object.fromEntries(names.map((name) => [name, root[name]]));
        for (const metric of metrics) {
          const values = asList<Json>(root[metric?.Name]);
          if (values.length > MAX_PER_LINE || !values.every(Number.isFinite)) return;
          for (const value of values) {
            found.push([directive.Namespace, metric.Name, dimensions, value, metric.Unit ?? 'None', timestamp]);
          }
        }
      }
    }
    for (const datapoint of found) this.put(...datapoint);
  }

  find({ namespace, name, dimensions = {} }: Partial<LocalMetric> = {}): LocalDatapoint[] {
    const wanted = Object.entries(dimensions);
    return this.#datapoints.entries.filter(
      (point) =>
        (name === undefined || point.name === name) &&
        (namespace === undefined || point.namespace === namespace) &&
        wanted.every(([key, value]) => point.dimensions[key] === value),
    );
  }
}
