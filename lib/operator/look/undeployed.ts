import { isoTime } from '../../base/time.js';
import { ATTENTION_SHARDS } from '../../store/dynamo/schema.js';
import { countListed } from '../../store/inbox/attention.js';
import { type Absentee, inboxTablesOf, undeployedIn } from '../reading/undeployed.js';
import type { Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import type { Session } from '../session/session.js';
import type { Symptom } from './problems.js';

/** A subscription that is no longer deployed, and has left unsettled work or its queue behind. Nothing moves that work. */
export interface Undeployed {
  /** Its stored name. */
  readonly subscription: string;
  /** The inbox's construct path, or else its table. */
  readonly inbox: string;
  readonly lastSeenAt: string;
  /** The subscription that has its queue now, and applies nothing until it has `storedAs` or this one is retired. */
  readonly renamedTo?: string;
  readonly failed: number;
  readonly waiting: number;
  readonly held: number;
  readonly unknownEffects: number;
  readonly openSagas: number;
}

function totalOf({ failed, waiting, held, unknownEffects, openSagas }: Undeployed): number {
  return failed + waiting + held + unknownEffects + openSagas;
}

async function count({ home, inbox, seenAt, successor }: Absentee, limit: number): Promise<Undeployed> {
  const kinds = ['failure', 'waiting', 'held', 'effect', 'saga'] as const;
  const counts = await Promise.all(kinds.map((kind) => countListed(inbox, kind, limit / ATTENTION_SHARDS)));
  const [failed = 0, waiting = 0, held = 0, unknownEffects = 0, openSagas = 0] = counts.map((each) => each.count);
  return {
    subscription: inbox.subscription,
    inbox: home.label,
    lastSeenAt: isoTime(seenAt),
    renamedTo: successor?.label,
    ...{ failed, waiting, held, unknownEffects, openSagas },
  };
}

/** In a session that `isNarrowed`, only the former names of its consumers. */
export async function countUndeployed(
  session: Session,
  omissions: Omissions,
  limit: number,
  isNarrowed: boolean,
): Promise<Undeployed[]> {
  const rows = await mapAll(inboxTablesOf(session), async (home) => {
    // Under a consumer, so that an inbox that cannot be read is reported once.
    const consumer = session.consumers.find(({ inbox }) => inbox.name === home.tableName);
    if (isNarrowed && !consumer) return [];
    return omissions.read(consumer ?? home, 'inbox', async () => {
      const found = (await undeployedIn(session, home)).filter(({ successor }) => successor || !isNarrowed);
      return mapAll(found, (each) => count(each, limit), 4);
    });
  });
  return rows.flatMap((each) => each ?? []).filter((row) => row.renamedTo !== undefined || totalOf(row) > 0);
}

export function undeployedSymptom(row: Undeployed): Symptom {
  const { subscription, renamedTo } = row;
  const [command, count] = [`outbox retire ${subscription} --dry-run`, totalOf(row)];
  if (renamedTo === undefined) {
    const problem = `It is not deployed, and has left unsettled work (${count}). Deploy it again, or retire it.`;
    return { where: subscription, problem, command, advice: { code: 'subscription-undeployed', subscription }, count };
  }
  const problem = `It was renamed from ${subscription}, so it applies nothing. Deploy it with storedAs: '${subscription}', or retire that name to start afresh.`;
  return { where: renamedTo, problem, command, advice: { code: 'subscription-renamed', subscription, renamedTo } };
}
