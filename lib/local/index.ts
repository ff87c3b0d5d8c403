export { startLocal } from './start.js';
export type {
  Fault,
  HoldFault,
  LocalAlarm,
  LocalAws,
  LocalCall,
  LocalDatapoint,
  LocalDelivery,
  LocalError,
  LocalEvent,
  LocalFaults,
  LocalHandler,
  LocalInert,
  LocalLogLine,
  LocalMetric,
  LocalOptions,
  LocalResource,
} from './types.js';
