/** Beyond this many, an event may be taken once from its dead letter and once from its failure, which is harmless. */
const MAX_REMEMBERED = 100_000;

/** What a run made of each event, by its marker's key. An event can have several dead letters, and a failure too. */
export class Taken<Result> extends Map<string, Result> {
  remember(key: string, result: Result): Result {
    if (this.size < MAX_REMEMBERED) this.set(key, result);
    return result;
  }
}
