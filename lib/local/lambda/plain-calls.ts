import type { Json } from '../wire.js';

/** These have no date and no generated token, so without binary values their input and output are their JSON. */
const PLAIN_COMMAND = /^(Query|GetItem|BatchGetItem|PutItem|UpdateItem)Command$/;
/** Binary values, and nulls, which the SDK leaves out. Text that merely looks so takes the long way too. */
const NOT_PLAIN = /"BS?":|[:,[]null/;

/**
 * Spares a DynamoDB client the walk of its schemas, where that would change nothing. It is most of the time of an idle
 * sweep. Any other request is written by the SDK, and any other answer, such as an error, is read by it.
 */
export function shortenPlainCalls(middlewareStack: Json, send: (request: Json) => Promise<Json>): void {
  /** By a call's own copy of its input, the answer that has already come. */
  const answered = new WeakMap<object, Json>();

  const shorten = (next: Json, { commandName }: Json): Json => {
    const action = PLAIN_COMMAND.exec(commandName)?.[1];
    if (!action) return next;
    const headers = { 'x-amz-target': `DynamoDB_20120810.${action}` };
    return async (args: Json) => {
      const body = JSON.stringify(args.input);
      if (NOT_PLAIN.test(body)) return next(args);
      const answer = await send({ headers, body });
      const { response } = answer;
      const text = String(response.body);
      if (response.statusCode === 200 && !NOT_PLAIN.test(text)) {
        return { response, output: { ...JSON.parse(text), $metadata: { httpStatusCode: 200 } } };
      }
      const input = { ...args.input };
      answered.set(input, answer);
      return next({ ...args, input });
    };
  };
  middlewareStack.add(shorten, { step: 'initialize', priority: 'low' });
  middlewareStack.add((next: Json) => async (args: Json) => answered.get(args.input) ?? next(args), {
    step: 'deserialize',
    priority: 'low',
  });
}
