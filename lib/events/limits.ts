/** The byte limits of names keep every composite key under DynamoDB's 2,048, even with each character escaped. */
export const LIMITS = {
  sourceBytes: 256,
  typeCharacters: 128,
  idBytes: 256,
  aggregateTypeBytes: 128,
  referenceBytes: 1024,
  idempotencyKeyBytes: 1024,
  artifacts: 25,
  depth: 100,
  /** An item's 400 KB, less 8 KB for keys, lease, last error and audit. */
  envelopeBytes: 401_408,
  payloadBytes: 10_485_760,
  /** Of the event that a recurring schedule sends, with its envelope. */
  scheduleBytes: 32_768,
  resultBytes: 65_536,
  /** Of what an idempotency key's fingerprint covers. */
  comparedValues: 10_000_000,
  comparedDepth: 1000,
  emptySlots: 10_000,
  itemBytes: 409_600,
  itemDepth: 32,
  expressionBytes: 4096,
  /** Of one item, in one commit. An expression may have 300 operators. */
  incrementAttributes: 100,
  transactionActions: 100,
  transactionBytes: 4_194_304,
} as const;
