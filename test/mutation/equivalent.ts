/** Survivors that were read, by id, and why each changes nothing. They still count against the score. */
export const EQUIVALENT: Record<string, string> = {
  '9256e3f6': "The name is only for a timeout's error, which is dropped.",
  a92b7d70: 'Only the sums have no owner, and a sum has no condition to fail.',
  '7ed12218': 'The first element is skipped, and the rest are undefined either way.',
  '5e7c6c3f': "The caller tests only for 'done' and 'absent'.",
  '9a1436a4': "The caller tries again after any text but 'alone'.",
  c9330d42: 'At the cursor, both branches read the same held event and deliver it.',
  '67b7d664': 'The added element has no dueAt, so it is neither early nor due.',
  aeced6dc: 'The default is for the compiler. Every action has a TableName.',
  e965e49b: 'It only bounds the memory of a run that takes over 100,000 failures.',
};
