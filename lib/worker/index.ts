export type { WorkerHealth } from './health.js';
export type { WorkerOptions } from './options.js';
export { startWorker, type Worker } from './worker.js';
