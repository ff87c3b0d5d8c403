import { useFixture } from '../support/fixture.js';
import { testPostgresInbox } from './cases.js';
import { startPglite } from './pglite.js';

testPostgresInbox(useFixture(), startPglite);
