import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { Unsupported } from '../inert.js';
import type { Context, Deployed } from '../service.js';
import type { LocalAlarm } from '../types.js';
import type { Json } from '../wire.js';
import type { Metrics } from './metrics.js';

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

const STATISTICS: Record<string, (values: number[]) => number> = {
  Sum: sum,
  Average: (values) => sum(values) / values.length,
  Maximum: (values) => values.reduce((a, b) => Math.max(a, b)),
  Minimum: (values) => values.reduce((a, b) => Math.min(a, b)),
  SampleCount: (values) => values.length,
};

const COMPARISONS: Record<string, (value: number, threshold: number) => boolean> = {
  GreaterThanThreshold: (value, threshold) => value > threshold,
  GreaterThanOrEqualToThreshold: (value, threshold) => value >= threshold,
  LessThanThreshold: (value, threshold) => value < threshold,
  LessThanOrEqualToThreshold: (value, threshold) => value <= threshold,
};

function statistic(name: string): ((values: number[]) => number) | undefined {
  if (!/^p[\d.]+$/.test(name)) return STATISTICS[name];
  const rank = (count: number): number => Math.max(0, Math.ceil((count * Number(name.slice(1))) / 100) - 1);
  return (values) => values.toSorted((a, b) => a - b)[rank(values.length)] as number;
}

/** An alarm's one metric, in either form that a template gives it. Or its several, if it watches the sum of their sums. */
function watchedMetrics(properties: Json): Json[] {
  if (!properties.Metrics) return [{ ...properties, Stat: properties.Statistic ?? properties.ExtendedStatistic }];
  const read: Json[] = properties.Metrics.filter(({ MetricStat }: Json) => MetricStat);
  const expressions = properties.Metrics.flatMap(({ Expression }: Json) => Expression ?? []);
  const isSum =
    expressions.join() === `SUM([${read.map(({ Id }) => Id).join(', ')}])` &&
    read.every(({ MetricStat }) => MetricStat.Stat === 'Sum');
  const isPlain = read.length === 1 && expressions.length === 0;
  return isPlain || isSum ? read.map(({ MetricStat }) => ({ ...MetricStat, ...MetricStat.Metric })) : [];
}

/** Checks an alarm, and returns a function that evaluates it over its last periods, counted back from `now`. */
function compileAlarm({ path, name, properties }: Resource, metrics: Metrics): (now: number) => LocalAlarm {
  const refuse = (what: string): Error => new Unsupported(`${what} is not supported`);
  const watched = watchedMetrics(properties);
  if (watched.length === 0) throw refuse('metric math');
  const [{ Period, Stat, Unit }] = watched as [Json];
  const { ComparisonOperator, Threshold, EvaluationPeriods, TreatMissingData = 'missing' } = properties;
  const aggregate = statistic(Stat);
  const compare = COMPARISONS[ComparisonOperator];
  if (!aggregate || !compare) throw refuse(aggregate ? ComparisonOperator : `the statistic ${Stat}`);

  const wanted = watched.map(({ Namespace, MetricName, Dimensions = [] }) => ({
    namespace: Namespace,
    name: MetricName,
    dimensions: Object.fromEntries(Dimensions.map(({ Name, Value }: Json) => [Name, Value])),
  }));
  const size = ({ dimensions }: { dimensions: object }): number => Object.keys(dimensions).length;
  return (now) => {
    // Each set of dimensions is a metric of its own, so a datapoint with more of them does not count.
    const points = wanted
      .flatMap((metric) => metrics.find(metric).filter((point) => size(point) === size(metric)))
      .filter((point) => point.timestamp <= now && (!Unit || point.unit === Unit));

    // An alarm that ignores missing data keeps the state that its last data gave it.
    const end = TreatMissingData === 'ignore' ? (points.at(-1)?.timestamp ?? now) : now;
    const periods = Array.from({ length: Number(EvaluationPeriods) }, (): number[] => []);
    for (const { timestamp, value } of points) periods[Math.floor((end - timestamp) / (Period * 1000))]?.push(value);

    const breaching = periods.filter((values) =>
      values.length > 0 ? compare(aggregate(values), Number(Threshold)) : TreatMissingData === 'breaching',
    );
    const unknown = ['missing', 'ignore'].includes(TreatMissingData) && periods.every((values) => values.length === 0);
    const inAlarm = breaching.length >= Number(properties.DatapointsToAlarm ?? EvaluationPeriods);
    const state = unknown ? 'INSUFFICIENT_DATA' : inAlarm ? 'ALARM' : 'OK';
    return { path, name, state, description: properties.AlarmDescription, metrics: wanted };
  };
}

export class Alarms implements Deployed {
  #alarms: ((now: number) => LocalAlarm)[] = [];

  constructor(private readonly context: Context) {}

  prepare(deployment: Deployment): () => void {
    const alarms = deployment.build('AWS::CloudWatch::Alarm', (alarm) => compileAlarm(alarm, this.context.metrics));
    return () => {
      this.#alarms = alarms;
    };
  }

  evaluate(): LocalAlarm[] {
    return this.#alarms.map((evaluate) => evaluate(this.context.clock.now()));
  }
}
