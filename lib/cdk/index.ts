import './shared/peers.js';

export { Consumer } from './consumer/consumer.js';
export { Inbox, type InboxProps } from './consumer/inbox.js';
export type { ConsumerProps } from './consumer/props.js';
export type { OutboxArchive } from './outbox/archive.js';
export { Outbox } from './outbox/outbox.js';
export type { OutboxProps } from './outbox/props.js';
export type { OutboxTimers } from './outbox/timers.js';
export type { TemplateConfig } from './template/props.js';
