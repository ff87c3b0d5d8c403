import { Metrics as PowertoolsMetrics } from '@aws-lambda-powertools/metrics';
import { METRIC_NAMESPACE, METRIC_UNITS, type MetricName } from './metric-names.js';
import { isMonitored, type MonitoringSettings } from './settings.js';

/** One invocation's measurements: a number, or a sample for each event. */
export type Measurements = Partial<Record<MetricName, number | readonly number[]>>;

export type EmitMetrics = (dimensions: Record<string, string>, measurements: Measurements) => void;

/** Every metric goes out through this, so that `monitoring: 'none'` waives them all. */
export function createMetrics(settings: MonitoringSettings): EmitMetrics {
  if (!isMonitored(settings)) return () => {};
  const metrics = new PowertoolsMetrics({ namespace: METRIC_NAMESPACE });
  return (dimensions, measurements) => {
    // Powertools adds the user's service name, which the alarms cannot know.
    metrics.clearDefaultDimensions();
    metrics.setDefaultDimensions(dimensions);
    for (const [name, values] of Object.entries(measurements)) {
      for (const value of typeof values === 'number' ? [values] : values)
        metrics.addMetric(name, METRIC_UNITS[name as MetricName], value);
    }
    if (metrics.hasStoredMetrics()) metrics.publishStoredMetrics();
  };
}
