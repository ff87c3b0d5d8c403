import type { Engine } from '../support/engine.js';

export interface Case {
  readonly name: string;
  /** Makes requests and returns what they showed. `id` is the case's own, for its keys and names. */
  run(engine: Engine, id: string): Promise<unknown>;
  /** What the embedded runtime must show, and moto too unless `moto` says otherwise. */
  readonly shows: unknown;
  /** What moto shows in its place, and what in AWS's documentation settles it. */
  readonly moto?: { readonly shows: unknown; readonly settledBy: string };
}

/** 'ok', or the name of the error. */
export function outcome(request: Promise<unknown>): Promise<string> {
  return request.then(
    () => 'ok',
    (error) => error.name,
  );
}

/** Takes the bodies of what has been delivered to a queue. SQS may give them a few at a time, in any order. */
export async function drain({ sqs, settle }: Engine, QueueName: string): Promise<string[]> {
  await settle();
  const { QueueUrl } = await sqs.getQueueUrl({ QueueName });
  const bodies = [];
  for (;;) {
    const { Messages = [] } = await sqs.receiveMessage({ QueueUrl, MaxNumberOfMessages: 10 });
    if (Messages.length === 0) return bodies;
    for (const { ReceiptHandle } of Messages) await sqs.deleteMessage({ QueueUrl, ReceiptHandle });
    bodies.push(...Messages.map(({ Body }) => Body));
  }
}
