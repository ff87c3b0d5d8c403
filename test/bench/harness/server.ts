import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { startChild } from './child.js';

/** The files of a certificate for 127.0.0.1 and of its key, which is RSA as those of AWS's endpoints are. */
function makeCertificate(folder) {
  const [certificate, key] = [join(folder, 'certificate.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=bench -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-out', certificate, '-keyout', key], { stdio: 'pipe' });
  return [certificate, key];
}

/**
 * AWS as a loopback server that answers each call after an assumed delay, in a process of its own. Given a folder to
 * keep a certificate in, it speaks TLS.
 */
export async function startServer(tlsFolder?) {
  const files = tlsFolder ? makeCertificate(tlsFolder) : [];
  const child = await startChild(join(__dirname, 'server-process.ts'), files, { execArgv: ['--import', 'tsx'] });
  return {
    endpoint: child.ready,
    /** What a client needs in its environment to trust this server. */
    env: tlsFolder && { NODE_EXTRA_CA_CERTS: files[0] },
    /** Zeroes the counts. Given a list of `{ TableName, Item }`, even an empty one, it also keeps what is written. */
    reset: (items?) => child.ask({ command: 'reset', argument: items }),
    /** The requests, the events that the bus accepted or a queue got, and the items kept, by kind or status. */
    totals: () => child.ask({ command: 'totals' }),
    /** The envelopes of the events that wait in the inbox. */
    waiting: () => child.ask({ command: 'waiting' }),
    stop: child.stop,
  };
}
