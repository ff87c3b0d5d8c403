import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { HttpRequest, HttpResponse } from './service.js';

/** `gone` resolves when the client stops waiting. No response means that the connection is cut. */
export type Handler = (request: HttpRequest, gone: Promise<void>) => Promise<HttpResponse | undefined>;

/** Who signed a request, and for which service, from its SigV4 header or presigned URL. */
export function signerOf({ headers, url }: HttpRequest): { accessKeyId: string; service: string } | undefined {
  const scope =
    /^AWS4-HMAC-SHA256 Credential=([^,\s]+)/.exec(headers.authorization ?? '')?.[1] ??
    new URLSearchParams(url.split('?')[1]).get('X-Amz-Credential');
  const [accessKeyId, , , service] = scope?.split('/') ?? [];
  return accessKeyId && service ? { accessKeyId, service } : undefined;
}

/** A server on loopback. It listens before it has a handler, because the templates are resolved against its URL. */
export class LoopbackServer {
  url = '';
  handler: Handler = async () => ({ status: 503, headers: {}, body: 'The local runtime is starting.' });

  readonly #server: Server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (incoming, outgoing) => {
    const chunks: Buffer[] = [];
    const gone = new Promise<void>((resolve) => outgoing.once('close', resolve));
    // An SDK that sees a Date header far from its own clock takes any error for clock skew, and retries it.
    outgoing.sendDate = false;
    incoming.on('data', (chunk) => chunks.push(chunk));
    incoming.on('end', async () => {
      const { method = 'GET', url = '/', headers, rawHeaders } = incoming;
      try {
        const request = {
          method,
          url,
          rawHeaders,
          headers: headers as Record<string, string>,
          body: Buffer.concat(chunks),
        };
        const response = await this.handler(request, gone);
        if (response) outgoing.writeHead(response.status, response.headers).end(response.body);
        else outgoing.destroy();
      } catch (error) {
        outgoing.writeHead(500, 'Internal Server Error').end(String(error));
      }
    });
  });

  async listen(port = 0, otherPort = ''): Promise<void> {
    try {
      await once(this.#server.listen(port, '127.0.0.1'), 'listening');
    } catch (cause) {
      const reason = (cause as Error).message;
      throw new Error(`The local runtime cannot listen on port ${port} (${reason}). ${otherPort}.`, { cause });
    }
    this.url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  close(): Promise<void> {
    return new Promise((resolve) => {
      this.#server.close(() => resolve());
      this.#server.closeAllConnections();
    });
  }
}
