import type { Fault } from '../protocol.js';

const TOKEN_KEY = 'outbox-token';
let clockOffset = 0;

export class ApiError extends Error {
  constructor(readonly fault: Fault) {
    super(fault.message);
  }
}

/** Moves the token out of the address, so that a copied link or a screenshot does not carry it. */
export function adoptToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!token) return false;
  // Unlike a cookie, this belongs to one port.
  localStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, '', location.pathname + location.search);
  return true;
}

/** The operator's time. */
export function now(): number {
  return Date.now() + clockOffset;
}

/** A GET, or with a body a POST. */
export async function request<Result>(path: string, body?: object): Promise<Result> {
  const authorization = `Bearer ${encodeURIComponent(localStorage.getItem(TOKEN_KEY) ?? '')}`;
  const init: RequestInit = body
    ? { method: 'POST', headers: { authorization, 'content-type': 'application/json' }, body: JSON.stringify(body) }
    : { headers: { authorization } };
  const response = await fetch(`/api/${path}`, init).catch(() => {
    throw new ApiError({ code: 'SERVER_STOPPED', message: 'The console’s server does not answer.' });
  });
  if (response.headers.has('x-now')) clockOffset = Number(response.headers.get('x-now')) - Date.now();
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw new ApiError(answer.fault ?? { code: 'UNEXPECTED', message: `The server answered ${response.status}.` });
}
