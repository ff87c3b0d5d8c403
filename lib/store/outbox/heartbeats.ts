import { joinKey } from '../dynamo/keys.js';
import { expiry, fromItem, getItem, putItem, type Table, toItem, updateItem, updateOf } from '../dynamo/table.js';

const RETENTION_SECONDS = 3600;

export interface HeartbeatItem {
  readonly heartbeatId: string;
  readonly sentAt: number;
  readonly receivedAt?: number;
  /** It came through a relay that keeps the log. */
  readonly logs?: boolean;
}

function heartbeatKey(heartbeatId: string): string {
  return joinKey('heartbeat', heartbeatId);
}

/** A heartbeat is in no index, so only the stream can carry it on, and it never counts as a waiting event. */
export async function putHeartbeat(table: Table): Promise<string> {
  const { system } = table.link;
  const heartbeatId = system.token();
  const sentAt = system.now();
  const fields = { pk: heartbeatKey(heartbeatId), heartbeatId, sentAt, expiresAt: expiry(sentAt, RETENTION_SECONDS) };
  await putItem(table, { TableName: table.name, Item: toItem('heartbeat', fields) });
  return heartbeatId;
}

/** False for one that was received before, so that an old stream fed again does not pass for a live one. */
export async function receiveHeartbeat(
  table: Table,
  { heartbeatId, logs = false }: HeartbeatItem,
  now: number,
): Promise<boolean> {
  const condition = '#format = :format AND (attribute_not_exists(receivedAt) OR receivedAt = :now)';
  const update = updateOf(table.name, heartbeatKey(heartbeatId), 'SET receivedAt = :now, #logs = :logs', condition, {
    now,
    logs,
  });
  return (await updateItem(table, update)).written;
}

export async function readHeartbeat(table: Table, heartbeatId: string): Promise<HeartbeatItem | undefined> {
  return fromItem(await getItem(table, heartbeatKey(heartbeatId)));
}
