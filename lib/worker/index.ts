export type { WorkerOptions } from './options.js';
export { startWorker, type Worker } from './worker.js';
