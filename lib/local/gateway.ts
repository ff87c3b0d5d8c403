import { unescape as decode } from 'node:querystring';
import type { Faults } from './faults.js';
import { type Handler, signerOf } from './http.js';
import { guessProtocol, PROTOCOLS } from './protocols.js';
import type { Caller, Context, HttpRequest, HttpResponse, Request, Service } from './service.js';
import type { LocalServiceName } from './types.js';
import { type Json, ServiceError } from './wire.js';

const NOT_FOUND = /NotFound|DoesNotExist|NoSuchBucket/;

const noAnswer = (): ServiceError => new ServiceError('ConnectionReset', 'A fault cut the connection.', 0);

/** Lets curl invoke a function, as Lambda's own emulator does. A web page, which sends its origin, may not. */
function plainInvoker({ url, headers }: HttpRequest): ReturnType<typeof signerOf> {
  return url.endsWith('/invocations') && !headers.origin ? { service: 'lambda', accessKeyId: '' } : undefined;
}

/** The way of every API call: permissions, faults, the service, the log. */
export class Gateway {
  readonly services: Record<string, Service> = {};
  /** By access key. Any other key is a client outside the stacks. */
  readonly callers = new Map<string, Caller>();

  constructor(
    private readonly context: Context,
    private readonly faults: Faults,
  ) {}

  readonly serve: Handler = (http, gone) => this.serveAs(signerOf(http) ?? plainInvoker(http), http, gone);

  async serveAs(
    signer: ReturnType<typeof signerOf>,
    http: HttpRequest,
    gone: Promise<void>,
  ): Promise<HttpResponse | undefined> {
    const protocol = PROTOCOLS[signer?.service ?? ''];
    if (!signer || !protocol) {
      const error = signer
        ? new ServiceError('UnsupportedOperation', this.#refusal(signer.service, http))
        : new ServiceError('MissingAuthenticationToken', 'Sign the request, as an AWS SDK client does.', 403);
      return guessProtocol(http).encodeError(error);
    }
    try {
      const { action, input } = protocol.decode(http);
      const caller = this.callers.get(signer.accessKeyId);
      return protocol.encode(await this.handle({ service: signer.service, action, input, caller, http }, gone), action);
    } catch (error) {
      if (error instanceof ServiceError) return error.status === 0 ? undefined : protocol.encodeError(error);
      // The caller would retry or swallow this, so the next settle reports it as well.
      this.context.activity.fail(error);
      return protocol.encodeError(new ServiceError('LocalRuntimeError', String(error)));
    }
  }

  async handle(call: Omit<Request, 'usage'>, gone?: Promise<void>): Promise<Json> {
    const { service, action, input, caller, http } = call;
    const usage = { readUnits: 0, writeUnits: 0, scanned: 0 };
    const request = { service, action, input, caller, http, usage };
    const record = (result: { status: number; error?: string }): void => {
      const entry = { service: service as LocalServiceName, action, caller: caller?.name, input };
      this.context.journal.calls.add(Object.assign(entry, result, usage));
      if (caller) this.context.activity.moved();
    };
    try {
      const output = await this.#apply(request, gone);
      record({ status: (service === 's3' ? output.status : output.StatusCode) ?? 200 });
      return output;
    } catch (error) {
      record({ status: error instanceof ServiceError ? error.status : 400, error: (error as Error).name });
      if (error instanceof ServiceError && NOT_FOUND.test(error.name)) {
        error.message = this.context.deployment.explain(JSON.stringify(input)) ?? error.message;
      }
      throw error;
    }
  }

  #refusal(service: string, { url, body }: HttpRequest): string {
    const inert = this.context.deployment.explain(decode(`${url} ${Buffer.from(body)}`));
    const wayOut = 'Stand in for the function that calls it, or give that client another endpoint.';
    return [`The local runtime does not support the service ${service}.`, inert, wayOut].filter(Boolean).join(' ');
  }

  async #apply(request: Request, gone: Promise<void> | undefined): Promise<Json> {
    const { caller } = request;
    const service = this.services[request.service] as Service;
    if (caller) for (const permission of service.permissions(request)) caller.authorize(permission, request.service);

    const released = this.faults.holdFor(request);
    if (released) {
      // A request that its client has given up on still lands when it is released, as a delayed one can.
      const unpark = caller?.park();
      void gone?.then(unpark);
      await released;
      unpark?.();
    }

    const { error, entryErrors, cut, kill } = this.faults.effectOn(request) ?? {};
    if (error) throw error;
    if (!cut) return service.call(entryErrors ? { ...request, entryErrors } : request);
    if (cut === 'after') {
      await service.call(request).catch((refusal) => {
        if (!(refusal instanceof ServiceError)) throw refusal;
      });
    }
    if (kill) await caller?.kill?.();
    throw noAnswer();
  }
}
