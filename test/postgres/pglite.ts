import { PGlite } from '@electric-sql/pglite';
import pLimit from 'p-limit';

/** PGlite in the shape of a `pg` pool. It has one connection, so clients take turns. */
export async function startPglite() {
  const db = await PGlite.create();
  const turn = pLimit(1);
  async function query(text, values?) {
    const { rows, affectedRows } = values ? await db.query(text, values) : (await db.exec(text)).at(-1);
    return { rows, rowCount: affectedRows };
  }
  const connect = () =>
    new Promise((give) =>
      turn(async () => {
        const destroyed = await new Promise((release) => give({ query, release }));
        if (destroyed) await db.exec('ROLLBACK');
      }),
    );
  return { connect, query: (text, values?) => turn(() => query(text, values)), end: () => db.close() };
}
