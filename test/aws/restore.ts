import { MINUTE } from '../../lib/base/time.js';
import { appliedOnce, check, commitOne, delivery, type Step, seconds } from './steps.js';

/** The latest restorable time is about five minutes ago. */
const RESTORABLE_MS = 7 * MINUTE;

/** It leaves the stack with another inbox, so it comes last. */
export const restore: Step = {
  name: 'A restored inbox is recognised, applies nothing until `recover`, and then goes on with what it knew',
  needs: delivery,
  async run(system) {
    const { clock, engine, within, operate, read } = system;
    const before = await commitOne(system, { id: 'restored' }, { versioned: true });
    await appliedOnce(system, before);
    await appliedOnce(system, before, 'first');
    await clock.sleep(RESTORABLE_MS);
    const { TableNames } = await engine.ddb.listTables({ ExclusiveStartTableName: `${engine.prefix}Inbox` });
    const TargetTableName = `${engine.prefix}restored`;
    const startedAt = clock.now();
    await engine.ddb.restoreTableToPointInTime({
      SourceTableName: TableNames[0],
      TargetTableName,
      UseLatestRestorableTime: true,
    });
    await within(60, async () => {
      const { TableStatus } = (await engine.ddb.describeTable({ TableName: 'restored' })).Table;
      check(TableStatus === 'ACTIVE', `The restored table is ${TableStatus}.`);
    });
    const restoreMs = clock.now() - startedAt;
    // It deletes the old table, so this is the case of a deletion.
    await system.redeploy({ inboxTable: TargetTableName });

    const after = await commitOne(system, { id: 'restored' }, { versioned: true });
    await clock.sleep(MINUTE);
    check(!(await read(`plain#${after}`)), 'An event was applied before the recovery.');
    const [awaiting] = (await operate('status')).awaitingRecovery;
    check(awaiting?.why === 'restored', 'status does not show the restored table.');
    await within(10, () => operate('recover', { case: 'as-it-stood', reason: 'A check' }));
    await operate('replay', { ids: [before], toAll: true });
    await appliedOnce(system, after);
    await appliedOnce(system, after, 'first');
    await appliedOnce(system, before);
    return `restored in ${seconds(restoreMs)}`;
  },
};
