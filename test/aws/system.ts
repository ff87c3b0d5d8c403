// The deployed stack, as the checklist drives it.
import { CloudWatchClient, paginateDescribeAlarms } from '@aws-sdk/client-cloudwatch';
import { unmarshall } from '@aws-sdk/util-dynamodb';
import { type Clock, MINUTE, SECOND } from '../../lib/base/time.js';
import { drain } from '../conformance/cases/case.js';
import type { Engine } from '../conformance/support/engine.js';
import { key } from '../support/requests.js';
import type { Target } from './stack.js';

export interface AlarmState {
  readonly name: string;
  readonly state: string;
}

export async function readAlarms(clientConfig: object, AlarmNamePrefix: string): Promise<AlarmState[]> {
  const alarms = [];
  const client = new CloudWatchClient(clientConfig);
  for await (const { MetricAlarms = [] } of paginateDescribeAlarms({ client }, { AlarmNamePrefix })) {
    alarms.push(...MetricAlarms.map(({ AlarmName, StateValue }) => ({ name: AlarmName, state: StateValue })));
  }
  return alarms;
}

export interface Parts {
  readonly engine: Engine;
  readonly clock: Clock;
  alarms(): Promise<AlarmState[]>;
  /** How many the template has. */
  readonly alarmCount: number;
  readonly stackName: string;
  readonly clientConfig: object;
  /** Deploys the stack again, with these changes. */
  redeploy(changes: Pick<Target, 'batchSize' | 'inboxTable'>): Promise<void>;
  /** How many events the load is. */
  readonly load: number;
}

const POLL_MS = 15 * SECOND;

/** Make it as soon as the deploy has ended. */
export function createSystem(parts: Parts) {
  const { engine, clock } = parts;

  async function invoke(FunctionName: string, input: object) {
    const { FunctionError, Payload } = await engine.lambda.invoke({ FunctionName, Payload: JSON.stringify(input) });
    const answer = JSON.parse(Payload.transformToString());
    if (FunctionError) throw new Error(`${FunctionName} failed with ${answer.errorType}: ${answer.errorMessage}`);
    return answer;
  }

  async function read(pk: string) {
    const { Item } = await engine.ddb.getItem({ TableName: 'Applied', Key: key(pk) });
    return Item && unmarshall(Item);
  }

  /** Tries `check` until it passes. If the time runs out, its last error is the failure. */
  async function within<T>(minutes: number, check: () => Promise<T>): Promise<T> {
    const deadline = clock.now() + minutes * MINUTE;
    for (;;) {
      try {
        return await check();
      } catch (error) {
        if (clock.now() >= deadline) throw new Error(`After ${minutes} minutes: ${error.message}`);
      }
      await clock.sleep(POLL_MS);
    }
  }

  return {
    ...parts,
    deployedAt: clock.now(),
    within,
    read,
    commit: (input: object) => invoke('Writer', input),
    operate: (method: string, ...args: unknown[]) => invoke('Operator', { method, args }),
    /** The alarms that have told their topic since this was last asked. */
    notices: async (): Promise<string[]> => (await drain(engine, 'notices')).map((body) => JSON.parse(body).AlarmName),
    applied: async () => new Map((await engine.scan('Applied')).map((item) => [item.pk.S, unmarshall(item)])),
  };
}

export type System = ReturnType<typeof createSystem>;
