/** Survivors that were read, by id, and why each changes nothing. They still count against the score. */
export const EQUIVALENT: Record<string, string> = {};
