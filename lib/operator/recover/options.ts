import { isoTime } from '../../base/time.js';
import { LIMITS } from '../../events/limits.js';
import { CHANGE_KEYS, type ChangeOptions, type ChangeReport, requireReason } from '../change/change-run.js';
import type { AwaitingTable } from '../reading/tables.js';
import { badArgument, checkChoice, checkFlags, checkText, type Keys, millisecondsOf } from '../session/arguments.js';
import type { Doubt } from './doubts.js';

export const CASES = ['as-it-stood', 'inbox-and-tables', 'inbox-alone', 'outbox'] as const;

/** Which table to recover, and what happened to it. */
export interface RecoverOptions extends ChangeOptions<RecoverReport> {
  /**
   * `as-it-stood`: nothing was written after the time that it was restored to. `inbox-and-tables`: an inbox went back in
   * time, and its consumers' tables with it. `inbox-alone`: they did not. `outbox`: an outbox went back. By default it
   * only lists what is in doubt.
   */
  readonly case?: (typeof CASES)[number];
  /** The restored table's name. By default, the only one that awaits its recovery and fits the case. */
  readonly table?: string;
  /** The table that was in use before, or a copy of it as it last stood. By default, the one that it was restored from. */
  readonly from?: string;
  /**
   * Where the old inbox is gone or damaged: the time up to which events had been published and applied. `inbox-alone` needs it. By
   * default `inbox-and-tables` takes the present.
   */
  readonly appliedUntil?: Date | number;
  /** With `inbox-and-tables`, events emit again what they did before. Default: false. */
  readonly allowEmits?: boolean;
  /** Go on although what can be read contradicts the case, or the old table, a subscription or an outbox cannot be seen. Default: false. */
  readonly force?: boolean;
  /** The most changes to make in a second. Default: 1,000. */
  readonly ratePerSecond?: number;
}

/** What a recovery found, and did. */
export interface RecoverReport extends ChangeReport {
  /** Those that awaited their recovery, with the last time that each one's items show it in use. */
  readonly tables: readonly (AwaitingTable & { readonly lastWrittenAt?: string })[];
  /** What a table may have forgotten, and what the recovery cannot bring back. */
  readonly doubts: readonly Doubt[];
}

export const RECOVER_KEYS: Keys<RecoverOptions> = [
  ...CHANGE_KEYS,
  'case',
  'table',
  'from',
  'appliedUntil',
  'allowEmits',
  'force',
];

export interface Asked extends Omit<RecoverOptions, 'appliedUntil'> {
  readonly appliedUntil?: number;
}

export function checkRecoverOptions(options: RecoverOptions, now: number): Asked {
  const { case: given, table, from, allowEmits, force } = options;
  checkChoice('case', given, [undefined, ...CASES]);
  checkFlags({ allowEmits, force });
  for (const [name, value] of Object.entries({ table, from })) {
    if (value !== undefined) checkText(name, value, LIMITS.referenceBytes);
  }
  if (given && !options.dryRun) requireReason(options);
  if (allowEmits && given !== 'inbox-and-tables') {
    throw badArgument('Only the case inbox-and-tables applies events again, so no other can allow them to emit.');
  }
  if (options.appliedUntil === undefined) return options as Asked;
  const appliedUntil = millisecondsOf('appliedUntil', options.appliedUntil);
  if (!given?.startsWith('inbox'))
    throw badArgument('A time up to which events were applied goes only with an inbox that went back.');
  if (appliedUntil > now) {
    throw badArgument(
      `Nothing can have been applied until ${isoTime(appliedUntil)}, which is in the future. Check the time's zone.`,
    );
  }
  return { ...options, appliedUntil };
}
