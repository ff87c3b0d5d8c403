import type { HttpResponse } from '../service.js';
import type { DirectAnswer, DirectCall } from './direct-clients.js';

/** `gone` resolves when the client stops waiting. No response means that the connection is cut. */
export type ServeDirect = (call: DirectCall, gone: Promise<void>) => Promise<HttpResponse | undefined>;

/** Answers the calls that one function's thread makes without HTTP. */
export class DirectCalls {
  readonly #open = new Map<number, () => void>();
  readonly #answers: DirectAnswer[] = [];

  constructor(
    private readonly serve: ServeDirect,
    private readonly post: (message: { answers: DirectAnswer[] }) => void,
  ) {}

  receive(calls: DirectCall[]): void {
    for (const call of calls) void this.#answer(call);
  }

  abandon(id: number): void {
    this.#open.get(id)?.();
  }

  abandonAll(): void {
    for (const leave of this.#open.values()) leave();
  }

  async #answer(call: DirectCall): Promise<void> {
    const { id } = call;
    const response = await this.serve(call, new Promise((leave) => this.#open.set(id, leave)));
    this.#open.delete(id);
    if (this.#answers.push({ id, status: response?.status, body: response?.body as string }) === 1) {
      process.nextTick(() => this.post({ answers: this.#answers.splice(0) }));
    }
  }
}
