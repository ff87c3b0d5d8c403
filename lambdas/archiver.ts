import { archiverFromEnvironment, createArchiver } from '../lib/archive/archiver.js';

export const handler = createArchiver(archiverFromEnvironment());
