export { type HandlerRun, type RunHandlerOptions, runHandler } from './consumer/run-handler.js';
export * from './local/index.js';
export { type RunSagaOptions, runSaga, type SagaInput, type SagaRun } from './saga/run-saga.js';
