import type { ArchiveVerification } from '../../operator/history/verify-archive.js';
import type { Verification } from '../../operator/repair/verify.js';

/** The last line of a comparison that found nothing missing, or nothing if it compared no event. */
export function nothingMissing(rows: readonly (Verification | ArchiveVerification)[]): string | undefined {
  if (!rows.some(({ counts }) => Object.values(counts).some((count) => count > 0))) return undefined;
  const inFlight = rows.reduce((sum, { counts }) => sum + counts.inFlight, 0);
  return `Nothing is missing${inFlight > 0 ? ` so far, with ${inFlight} in flight` : ''}.`;
}
