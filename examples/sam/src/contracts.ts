import { defineEvent, defineSubscription } from 'dynamodb-outbox';
import * as z from 'zod';

export const SeatBooked = defineEvent({
  source: 'theatre.bookings',
  type: 'seat.booked',
  schemaVersion: 1,
  schema: z.object({ show: z.string(), seat: z.string() }),
});

export const attendance = defineSubscription({ name: 'attendance', events: [SeatBooked] });
