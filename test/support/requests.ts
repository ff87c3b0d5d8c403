// Parts of raw AWS requests. It imports no test runner, so `npm run test:aws` can use it too.

export const key = (pk) => ({ pk: { S: pk } });
export const put = (pk, more = {}) => ({ TableName: 'Table', Item: { ...key(pk), ...more } });
export const entry = (detail = {}, more = {}) => ({
  EventBusName: 'bus',
  Source: 'shop',
  DetailType: 'placed',
  Detail: JSON.stringify(detail),
  ...more,
});

/** The error that a promise rejects with. */
export const rejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error('Expected a rejection.')),
    (error) => error,
  );
