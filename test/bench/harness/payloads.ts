// Made-up payloads that gzip shrinks about as much as real ones. A repeated letter would flatter it.
import { createHash } from 'node:crypto';
import { times } from '../../support/times.js';

const noise = (seed, length, encoding = 'hex') =>
  createHash('shake256', { outputLength: length }).update(`${seed}`).digest(encoding).slice(0, length);
const draw = (seed, below) => Number.parseInt(noise(seed, 8), 16) % below;
const word = (seed) => times(3 + draw(seed, 5), (at) => 'etaoinshrdlucmpg'[draw(`${seed}.${at}`, 16)]).join('');

export const randomText = (bytes, seed) => noise(seed, bytes, 'base64');

/** About 8 kB of records with ids, times and links. It packs to 1.5 kB, as GitHub's sample webhooks of that size do. */
export function webhook(index) {
  const record = (name, links) => {
    const url = `https://api.example.com/v1/${name}s/${word(`${name}${index}`)}`;
    return {
      id: draw(`${name}${index}`, 1e9),
      node_id: noise(`${name}${index}`, 28, 'base64'),
      description: times(27, (at) => word(`${name}${index}.${at}`)).join(' '),
      created_at: new Date(1.7e12 + draw(name + index, 1e9)).toISOString(),
      ...Object.fromEntries(times(links, (at) => [`${word(at)}_url`, `${url}/${word(at)}{/number}`])),
    };
  };
  const parts = { project: 42, owner: 12, sender: 12, request: 20, organization: 8 };
  return Object.fromEntries(Object.entries(parts).map(([name, links]) => [name, record(name, links)]));
}

/** How many lines a shop's orders have, by tenths. The mean is 26, as in the UCI Online Retail data. */
const LINES = [1, 2, 5, 8, 12, 16, 21, 28, 42, 125];

export function retailOrder(index) {
  const lines = times(LINES[index % LINES.length], (at) => {
    const product = draw(`${index}.${at}`, 2500);
    const name = times(4, (part) => word(draw(`${product}.${part}`, 600))).join(' ');
    const amounts = { quantity: 1 + draw(`${at}.${index}`, 24), unitPriceMinor: 5 * draw(product, 200) };
    return { sku: `${21_000 + product}`, name: name.toUpperCase(), ...amounts };
  });
  return { customerId: `${12_000 + index}`, country: 'United Kingdom', currency: 'GBP', lines };
}
