export { middleware } from './consumer.js';
export { trace } from './producer.js';
