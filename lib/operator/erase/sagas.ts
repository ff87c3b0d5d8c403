import { splitKey } from '../../store/dynamo/keys.js';
import type { KeptSaga } from '../../store/erasure.js';
import { eraseSagaState } from '../../store/inbox/sagas.js';
import { say } from '../session/advice.js';
import type { Erasure } from './erasure.js';
import type { Subscriber } from './tombstones.js';

const SAGA_ERASED = say('saga-erased', "erased the saga's state");
const NO_STATE = say('no-saga-state', 'has no state that is kept');

/** Erases the state of a saga that is named, has the workflow or metadata, or took an erased event. */
export async function eraseSaga(
  erasure: Erasure,
  { place, inbox, consumer }: Subscriber,
  kept: KeptSaga,
): Promise<void> {
  const { pk, fields: saga } = kept;
  if (!saga) return;
  const id = splitKey(pk)[2] ?? pk;
  const named = erasure.selector.namingSaga(inbox.name, inbox.subscription, id);
  erasure.requests.match(place, named);
  named.push(...erasure.naming(place, { workflowId: saga.workflowId, metadata: saga.metadata }));
  const taken = [saga.history].flat().map((step) => step?.eventId);
  const isDealtWith = saga.erasing || saga.state === undefined;
  if (named.length === 0 && !taken.some((each) => (isDealtWith ? erasure.hasNamed(each) : erasure.hasMet(each))))
    return;

  const isOpen = saga.completedAt === undefined;
  if (saga.state === undefined) return erasure.noteOnce('unchanged', place, pk, id, NO_STATE);
  await erasure.requests.begin(named);
  const write = () => eraseSagaState(inbox, pk, isOpen);
  if (!isOpen) return erasure.remove({ place, key: pk, id, said: SAGA_ERASED, write });

  const subscription = consumer?.label ?? inbox.subscription;
  const said = say(
    { code: 'saga-still-open', subscription },
    'is still open, and needs its state. That is erased when the saga ends.',
    `To end it now: outbox saga end KEY --subscription ${subscription}`,
  );
  if (saga.erasing) erasure.noteOnce('refused', place, pk, id, said);
  else await erasure.remove({ place, key: pk, id, said, outcome: 'refused', write });
}
