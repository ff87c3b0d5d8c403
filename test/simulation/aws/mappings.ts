import { SECOND } from '../../../lib/base/time.js';
import { type Json, ServiceError, unsupportedAction } from '../../../lib/local/wire.js';
import type { World } from '../core/world.js';
import type { Service } from './network.js';

/** The states of Lambda's event source mappings, which take a while to change. Polling does not depend on them. */
export class Mappings implements Service {
  readonly #histories = new Map<string, { state: string; at: number }[]>();

  constructor(private readonly world: World) {}

  /** Every state that the mapping has had from `time` on. */
  statesSince(id: string, time: number): string[] {
    const history = this.#historyOf(id);
    return history.filter((_, index) => (history[index + 1]?.at ?? Infinity) >= time).map(({ state }) => state);
  }

  enter(id: string, state: string): void {
    this.#historyOf(id).push({ state, at: this.world.now });
  }

  call(action: string, { UUID, Enabled }: Json): Json {
    const { world } = this;
    const enter = (state: string) => this.enter(UUID, state);
    const [State] = this.statesSince(UUID, Infinity);
    if (action === 'GetEventSourceMapping') return { State };
    if (action !== 'UpdateEventSourceMapping') throw unsupportedAction('Lambda', action);
    if (State.endsWith('ing')) throw new ServiceError('ResourceInUseException', 'The mapping is being updated');
    enter(Enabled ? 'Enabling' : 'Disabling');
    world.scheduler.after(world.random.scale(SECOND, 40 * SECOND), () => enter(Enabled ? 'Enabled' : 'Disabled'));
    return {};
  }

  #historyOf(id: string) {
    const history = this.#histories.get(id) ?? [{ state: 'Enabled', at: 0 }];
    this.#histories.set(id, history);
    return history;
  }
}
