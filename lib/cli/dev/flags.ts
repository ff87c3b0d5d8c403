import type { Advice } from '../../local/types.js';
import type { AppFlags } from './synth.js';

export interface DevFlags extends AppFlags {
  readonly outputs: string;
  readonly port?: number;
  readonly consolePort?: number;
  readonly ignoreType?: string[];
  readonly payloads?: boolean;
  readonly verbose?: boolean;
  readonly json?: boolean;
  readonly watch?: boolean;
  readonly value?: Record<string, string>;
  readonly function?: Record<string, string>;
  readonly with?: string[];
}

export const FLAG_ADVICE: Advice = {
  value: (name) => `Give it with --value '${name}=...'`,
  standIn: (path) => `Give a stand-in with --function '${path}=FILE'`,
  otherPort: 'Give another --port, or none',
};
