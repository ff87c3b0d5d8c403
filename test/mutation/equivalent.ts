/** Survivors that were read, by id, and why each changes nothing. They still count against the score. */
export const EQUIVALENT: Record<string, string> = {
  '9256e3f6': "The name is only for a timeout's error, which is dropped.",
  a92b7d70: 'Only the sums have no owner, and a sum has no condition to fail.',
  '7ed12218': 'The first element is skipped, and the rest are undefined either way.',
};
