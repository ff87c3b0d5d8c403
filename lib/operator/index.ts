// Any other type follows from a method, such as `Parameters<Operator['retry']>[0]`.

export type { Change, ChangeReport } from './change/change-run.js';
export type { FailureGroup } from './look/failure-groups.js';
export type { Status } from './look/status.js';
export { createOperator, type Operator } from './operator.js';
export type { Page } from './reading/listing.js';
export type { Finding } from './repair/findings.js';
export type { VerifyReport } from './repair/verify.js';
export type { Advice } from './session/advice.js';
export type { Omission } from './session/omissions.js';
export type { OperatorOptions } from './session/operator-options.js';
