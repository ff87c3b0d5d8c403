export { translationOf, type Write } from '../store/writes.js';
