import { navigate, usePathname, useSearch } from 'wouter-preact/use-browser-location';
import type { EventHeading } from '../../operator/reading/describe.js';
import { refresh } from './queries.js';

export { usePathname, useSearch };

type Params = Readonly<Record<string, string | undefined>>;

/** Ids go in the query and never in the path, where a browser would act on `..`. */
export function address(path: string, params: Params = {}): string {
  const query = new URLSearchParams(Object.entries(params).filter((entry): entry is [string, string] => !!entry[1]));
  return query.size > 0 ? `${path}?${query}` : path;
}

export function useParams(): Params {
  return Object.fromEntries(new URLSearchParams(useSearch()));
}

/** The current address, with some of its parameters changed. */
export function here(changes: Params): string {
  return address(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

export function setParams(changes: Params): void {
  navigate(here(changes), { replace: true });
}

export function eventAddress({ eventId, source }: Partial<EventHeading>): string {
  return address('/event', { id: eventId, source });
}

export function searchAddress(text: string | undefined): string {
  return address('/search', { q: text });
}

/** As a browser does, it reads the same address again, and starts another at the top. Back keeps the scroll. */
export function go(to: string): void {
  if (to === location.pathname + location.search) return void refresh();
  navigate(to);
  scrollTo(0, 0);
}

/** Follows the page's own links without loading it again. */
export function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest('a');
  const plain = event.button === 0 && !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  if (!link || !plain || !link.getAttribute('href')?.startsWith('/')) return;
  event.preventDefault();
  go(link.pathname + link.search);
}
