import { createSaga, defineEvent, defineSaga } from 'dynamodb-outbox';
import * as z from 'zod';

const schema = z.object({ key: z.string(), action: z.enum(['count', 'emit', 'wait']) });
const define = <Type extends string>(type: Type) => defineEvent({ source: 'shop', type, schemaVersion: 1, schema });

export const [Started, Replied, Asked] = [define('started'), define('replied'), define('asked')];

export const gather = defineSaga({
  name: 'gather',
  state: z.object({ replies: z.number() }),
  startedBy: [Started],
  events: [Replied],
  key: ({ data }) => data.key,
  timeouts: ['reply'],
});

export const handler = createSaga(gather, {
  initial: () => ({ replies: 0 }),
  on: {
    started() {},
    replied({ data }, saga) {
      saga.state.replies++;
      if (data.action === 'emit') saga.emit(Asked.create(data));
      if (data.action === 'wait') saga.setTimeout('reply', { seconds: 600 });
    },
  },
  onTimeout: { reply() {} },
});
