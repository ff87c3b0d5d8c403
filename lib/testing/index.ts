export * from '../local/index.js';
export { type HandlerRun, type RunHandlerOptions, runHandler } from './run-handler.js';
export { type RunSagaOptions, runSaga, type SagaInput, type SagaRun } from './run-saga.js';
