import { type Json, tryParse } from '../../../lib/local/wire.js';

function targetsOf(request: Json): string[] {
  const key = request.Key?.pk ?? request.Item?.pk ?? request.ExpressionAttributeValues?.[':partition'];
  if (key) return [key.S];
  const parts = request.TransactItems ?? request.Entries ?? Object.values(request.RequestItems ?? {})[0];
  if (parts?.Keys) return parts.Keys.map((Key: Json) => Key.pk.S);
  if (parts) return parts.flatMap(targetsOf);
  const inner = request.Put ?? request.Update ?? request.Delete ?? request.ConditionCheck ?? request.PutRequest;
  if (inner) return targetsOf(inner);
  const body = tryParse(request.Detail ?? request.MessageBody ?? 'null');
  return [(body?.detail ?? body ?? request).eventId ?? request.ReceiptHandle ?? request.QueueUrl ?? ''];
}

/** A request as the trace shows it: its action, and the keys or events that it touches. */
export function describeRequest(action: string, input: Json): string {
  const targets = targetsOf(input).join(' ');
  return `${action} ${targets.replace(/\b([0-9a-f]{8})[0-9a-f]{56}\b/g, '$1')}`;
}
