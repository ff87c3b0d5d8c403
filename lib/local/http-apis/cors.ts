import type { Handler } from '../http.js';
import type { HttpResponse } from '../service.js';
import { asList, isTrue, type Json } from '../wire.js';

/** An HTTP API that has CORS settings drops the CORS headers of its integrations. */
export function withoutCorsHeaders(response: HttpResponse): HttpResponse {
  const kept = Object.entries(response.headers).filter(([name]) => !name.startsWith('access-control-'));
  return { ...response, headers: Object.fromEntries(kept) };
}

/** Applies the CORS settings of an HTTP API or a function URL, which answer a preflight themselves. */
export function withCors(settings: Json, handler: Handler): Handler {
  if (!settings) return handler;
  const { AllowOrigins, AllowMethods, AllowHeaders, ExposeHeaders, AllowCredentials, MaxAge } = settings;
  return async (request, gone) => {
    const { origin, 'access-control-request-method': asked } = request.headers;
    const preflight = request.method === 'OPTIONS' && origin && asked;
    const response = preflight ? { status: 204, headers: {}, body: '' } : await handler(request, gone);
    const allowed = asList<string>(AllowOrigins).find((one) =>
      one.endsWith('*') ? origin?.startsWith(one.slice(0, -1)) : one === origin,
    );
    if (!response || !allowed) return response;
    const all = {
      'allow-origin': allowed === '*' ? '*' : origin,
      'allow-credentials': isTrue(AllowCredentials) ? 'true' : undefined,
      ...(preflight
        ? { 'allow-methods': AllowMethods, 'allow-headers': AllowHeaders, 'max-age': MaxAge }
        : { 'expose-headers': ExposeHeaders }),
    };
    const headers = Object.entries(all).flatMap(([name, value]) =>
      value === undefined ? [] : [[`access-control-${name}`, String(value)]],
    );
    return { ...response, headers: { ...response.headers, ...Object.fromEntries(headers) } };
  };
}
