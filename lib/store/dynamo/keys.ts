/** Joins parts with `#`. Escaping keeps two different lists of parts from ever making one key. */
export function joinKey(...parts: readonly (string | number)[]): string {
  return parts.map((part) => String(part).replace(/[%#]/g, encodeURIComponent)).join('#');
}

export function splitKey(key: string): string[] {
  return key.split('#').map((part) => part.replace(/%2[35]/g, decodeURIComponent));
}

/** 32-bit FNV-1a over UTF-16 units, its halves folded. Any shard is valid for any item: this only spreads them. */
export function shardOf(key: string, shards: number): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  return ((hash ^ (hash >>> 16)) >>> 0) % shards;
}

export function everyShard(shards: number): number[] {
  return Array.from({ length: shards }, (_, shard) => shard);
}
