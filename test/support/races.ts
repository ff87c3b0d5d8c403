/** Starts `work`, and does `other` while the first transaction that names `id` is on its way. Gives what `work` gives. */
export async function overtaken({ aws }, id, work, other) {
  const commit = aws.faults.hold({
    action: 'TransactWriteItems',
    where: (input) => JSON.stringify(input).includes(id),
  });
  const result = work();
  await commit.reached;
  await other();
  commit.release();
  return result;
}
