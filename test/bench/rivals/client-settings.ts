/** The middleware cache and the socket pool that this package's clients have. */
export const clientSettings = () => ({ cacheMiddleware: true, requestHandler: { httpAgent: { maxSockets: 100 } } });
