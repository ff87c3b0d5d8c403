import { createHash } from 'node:crypto';

/** Of 64 bits: among a hundred million keys, one that is absent passes for present once in 10^11 times. */
function fingerprintOf(key: string): bigint {
  return createHash('sha256').update(key).digest().readBigUInt64LE();
}

/** A set of more keys than a `Set` could hold, in 8 bytes each. Add all before asking, since asking sorts them. */
export class Fingerprints {
  #values = new BigUint64Array(0);
  #count = 0;
  #sorted = true;

  add(key: string): void {
    if (this.#count === this.#values.length) {
      const larger = new BigUint64Array(2 * this.#count + 1);
      larger.set(this.#values);
      this.#values = larger;
    }
    this.#values[this.#count++] = fingerprintOf(key);
    this.#sorted = false;
  }

  has(key: string): boolean {
    if (!this.#sorted) this.#values = this.#values.slice(0, this.#count).sort();
    this.#sorted = true;
    const value = fingerprintOf(key);
    let [low, high] = [0, this.#count];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#values[middle] as bigint) < value) low = middle + 1;
      else high = middle;
    }
    return this.#values[low] === value;
  }
}
