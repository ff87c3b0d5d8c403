import { vi } from 'vitest';

// Test files share a process, so that the CDK and the SDK are loaded and compiled once. This gives each file the
// first one's environment, and its own copy of the project's modules.

const ORIGINAL = Symbol.for('test.environment');
globalThis[ORIGINAL] ??= { ...process.env };
const original = globalThis[ORIGINAL];

vi.useRealTimers();
vi.unstubAllGlobals();
vi.unstubAllEnvs();
for (const name of Object.keys(process.env)) if (!(name in original)) delete process.env[name];
Object.assign(process.env, original);
vi.resetModules();
