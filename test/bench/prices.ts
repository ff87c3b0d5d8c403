const MILLION = 1e6;

/** US dollars in us-east-1, before free tiers. */
export const PRICES = {
  writeUnit: 0.625 / MILLION,
  readUnit: 0.125 / MILLION,
  busEvent: 1 / MILLION,
  queueRequest: 0.4 / MILLION,
  objectPut: 5 / MILLION,
  objectGet: 0.4 / MILLION,
  invocation: 0.2 / MILLION,
  gigabyteSecond: 0.0000133334,
  logByte: 0.5 / 2 ** 30,
  metricMonth: 0.3,
  alarmMonth: 0.1,
  dashboardMonth: 3,
  /** Of Step Functions Standard. */
  stateTransition: 25 / MILLION,
};

/** EventBridge and SQS bill each 64 KB that is started. */
const chunksOf = (text) => Math.ceil(Buffer.byteLength(text) / 65_536);

/** What one call to the embedded runtime would be billed. */
export function priceOf({ service, action, input, writeUnits, readUnits }) {
  if (service === 'dynamodb') return writeUnits * PRICES.writeUnit + readUnits * PRICES.readUnit;
  if (service === 'sqs') return chunksOf(input.MessageBody ?? action) * PRICES.queueRequest;
  if (service === 's3') return action === 'PutObject' ? PRICES.objectPut : PRICES.objectGet;
  if (action !== 'PutEvents') return 0;
  return input.Entries.reduce((total, { Detail }) => total + chunksOf(Detail) * PRICES.busEvent, 0);
}

export const lambdaPrice = ({ invocations, seconds, memoryMb }) =>
  invocations * PRICES.invocation + ((seconds * memoryMb) / 1024) * PRICES.gigabyteSecond;
