export type * from './advice.js';
export { createOperator, type Operator } from './operator.js';
export type * from './options.js';
export type * from './results.js';
