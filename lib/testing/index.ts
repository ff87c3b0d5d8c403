export * from '../local/index.js';
export type { HandlerRun } from './rehearsal.js';
export { runHandler } from './run-handler.js';
export { runSaga, type SagaRun } from './run-saga.js';
