import './peers.js';

export type { OutboxArchive } from './archive.js';
export { Consumer } from './consumer.js';
export type { ConsumerAlarmThresholds } from './consumer-alarms.js';
export type { ConsumerProps, QualifiedConsumerProps, WorkerConsumerProps, WorkerProps } from './consumer-props.js';
export { Inbox, type InboxProps } from './inbox.js';
export { Outbox } from './outbox.js';
export type { OutboxAlarmThresholds } from './outbox-alarms.js';
export type { OutboxProps } from './outbox-props.js';
export type { TemplateConfig, TemplateConsumerProps, TemplateProps } from './template/props.js';
export type { OutboxTimers } from './timers.js';
