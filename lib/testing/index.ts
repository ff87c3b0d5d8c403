export * from '../local/index.js';
export { type HandlerRun, runHandler } from './run-handler.js';
export { runSaga, type SagaRun } from './run-saga.js';
