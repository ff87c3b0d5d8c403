/** Set by an `Outbox` with `preciseTimers`, on the functions that publish. It holds JSON. */
export const TIMERS_VARIABLE = 'OUTBOX_TIMERS';

export interface TimerSettings {
  readonly queueUrl: string;
}

/**
 * The relay announces a new event that is due this soon. It is twice a sweep's reach, so that no event falls between
 * the two while the index lags.
 */
export const RELAY_REACH_SECONDS = 180;
/** A sweep announces what is due this soon: until the next sweep, even if that is half a minute late. */
export const SWEEP_REACH_SECONDS = 90;
