import { existsSync, rmSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import { OutboxError } from '../base/errors.js';
import { type Subscription, storedNameOf } from '../events/subscription.js';
import { readJson, subscriptionFiles, subscriptionPath, writeJson } from './files.js';
import { type ContractsReport, EXPORT, problemOf, unguarded } from './report.js';
import { readSagaRecord, reviewSaga, type SagaRecord, sagaRecordOf } from './sagas.js';

/** A module, and the subscriptions that it exports. */
export interface Subscribers {
  readonly module: string;
  readonly subscriptions: readonly Subscription[];
}

/** What a subscription's file holds. */
interface SubscriptionRecord extends Partial<SagaRecord> {
  readonly name: string;
  readonly storedAs: string;
  /** From the contracts' folder. Several modules can share that, and each answers for its own subscriptions. */
  readonly module: string;
}

function readRecord(path: string): SubscriptionRecord {
  const fix = 'Restore it from version control.';
  const { name, storedAs, module, ...rest } = readJson(path, fix);
  if (typeof name === 'string' && typeof storedAs === 'string' && typeof module === 'string') {
    return { name, storedAs, module, ...readSagaRecord(path, rest) };
  }
  throw new OutboxError('INVALID_ARGUMENT', `${path} must have name, storedAs and module. ${fix}`);
}

/** Why a recorded subscription would lose its markers, cursors and effect keys, if it would. */
function lossOf(
  { name, storedAs }: SubscriptionRecord,
  subscriptions: readonly Subscription[],
  isOwn: boolean,
): string | undefined {
  const harm = 'or it forgets what it has applied, and a replay repeats its effects';
  const keepers = subscriptions.filter((each) => storedNameOf(each) === storedAs);
  const namesake = subscriptions.find((each) => each.name === name);
  if (isOwn && namesake && !keepers.some((each) => each.name === name)) {
    return `The subscription ${name} was stored as ${storedAs}, and would now be as ${storedNameOf(namesake)}. Give it storedAs: '${storedAs}', ${harm}.`;
  }
  if (keepers.length > 0 || !isOwn) return undefined;
  return `The subscription ${name} is recorded, but no longer defined. If it was renamed, give it storedAs: '${storedAs}', ${harm}.`;
}

/** Reports each record that the module no longer keeps to, or with `force` deletes a lost one. True if all is well. */
function reviewRecords(
  { module, subscriptions }: Subscribers,
  directory: string,
  report: ContractsReport,
  force: boolean,
  onUnexported: (changes: string[]) => void = () => {},
): boolean {
  const before = report.problems.length;
  for (const path of subscriptionFiles(directory)) {
    try {
      const record = readRecord(path);
      const recordedIn = resolve(directory, record.module);
      // A module that is gone may have been renamed along with its subscription.
      const isOwn = recordedIn === resolve(module) || !existsSync(recordedIn);
      const keeper = subscriptions.find((each) => storedNameOf(each) === record.storedAs);
      const loss = lossOf(record, subscriptions, isOwn);
      if (loss && force) {
        rmSync(path);
        report.warnings.push(`${path} was removed, so nothing guards what ${record.name} has applied.`);
      } else if (loss) report.problems.push(`${loss} If that is meant, delete ${path}.`);
      else if (!keeper) {
        report.warnings.push(`${path} was not checked, since it belongs to ${relative('.', recordedIn)}.`);
      } else if (!force) {
        const { problems, unexported } = reviewSaga(record, keeper);
        report.problems.push(...problems);
        onUnexported(unexported);
      }
    } catch (error) {
      report.problems.push(problemOf(error));
    }
  }
  return report.problems.length === before;
}

/** Records each subscription. Unless forced, it writes none while one would lose its memory, or fail its open sagas. */
export function exportSubscriptions(
  from: Subscribers,
  directory: string,
  force: boolean,
  report: ContractsReport,
): void {
  if (!reviewRecords(from, directory, report, force)) return;
  const module = relative(directory, from.module).replaceAll(sep, '/');
  for (const subscription of from.subscriptions) {
    const saga = sagaRecordOf(subscription, report.warnings);
    const record: SubscriptionRecord = {
      name: subscription.name,
      storedAs: storedNameOf(subscription),
      module,
      ...saga,
    };
    const path = subscriptionPath(directory, record.storedAs);
    writeJson(path, record);
    report.files.push(path);
  }
}

export function checkSubscriptions(from: Subscribers, directory: string, report: ContractsReport): void {
  const warn = (changes: string[]): void => void report.warnings.push(...changes.map(unguarded));
  if (!reviewRecords(from, directory, report, false, warn)) return;
  for (const subscription of from.subscriptions) {
    sagaRecordOf(subscription, report.warnings);
    const path = subscriptionPath(directory, storedNameOf(subscription));
    if (existsSync(path)) report.files.push(path);
    else report.warnings.push(`${path} does not exist, so nothing guards against a rename. ${EXPORT}`);
  }
}
