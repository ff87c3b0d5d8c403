export type * from './advice.js';
export type * from './history-advice.js';
export type * from './history-options.js';
export type * from './history-results.js';
export { createOperator, type Operator } from './operator.js';
export type * from './options.js';
export type * from './results.js';
