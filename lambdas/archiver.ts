import { archiveFromEnvironment, createArchiver } from '../lib/archive/archiver.js';

export const handler = createArchiver(archiveFromEnvironment());
