import type { ConsumerHandler } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import type { Queue } from '../aws/queues.js';
import { Process } from '../core/process.js';
import type { World } from '../core/world.js';

/** Lambda's event source mapping: it gives each batch to a new process, and deletes what that does not fail. */
export function mapQueue(
  world: World,
  queue: Queue,
  name: string,
  load: (process: Process) => ConsumerHandler,
  timeoutMs = () => world.scenario.handlerTimeoutMs,
): void {
  const { queueBatch, batchingMs } = world.scenario;

  async function poll(): Promise<void> {
    const received = queue.polled ? queue.receive(queueBatch, 6 * timeoutMs()) : [];
    if (received.length === 0) return;
    const process = Process.invocation(world, name, timeoutMs());
    process.received = received.map(({ message }) => message);
    const handler = load(process);
    const Records = received.map(({ message, handle }) => ({
      messageId: message.id,
      receiptHandle: handle,
      body: message.body,
      attributes: { ApproximateReceiveCount: `${message.receives}` },
    }));
    world.log?.(`${process.name} receives ${received.map(({ handle }) => handle).join(' ')}`);
    const answer = await process.invoke(() => handler({ Records } as Json, process.context as Json));
    if (!answer) return;
    const failed = answer.batchItemFailures.map((failure) => failure.itemIdentifier);
    for (const { message, handle } of received) if (!failed.includes(message.id)) queue.delete(handle);
  }

  queue.onVisible = (time) => {
    const batching = world.random.between(0, world.stormy ? batchingMs : 200);
    world.scheduler.at(time + 1 + batching, () => void poll());
  };
}
