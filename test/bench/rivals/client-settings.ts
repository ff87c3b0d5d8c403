const agent = { maxSockets: 100 };

/** The middleware cache and the socket pool that this package's clients have. */
export const clientSettings = () => ({
  cacheMiddleware: true,
  requestHandler: { httpAgent: agent, httpsAgent: agent },
});
