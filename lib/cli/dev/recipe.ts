/** In the folder of each bundled asset. */
export const RECIPE_FILE = '.outbox-dev-recipe.json';

/** In the folder of each copied asset: a JSON line for each file, with its source and its path in the folder. */
export const COPIES_FILE = '.outbox-dev-copies.jsonl';

/** How esbuild made a bundle. */
export interface Recipe {
  readonly cwd: string;
  /** Without `--outfile`. */
  readonly args: string[];
  /** The bundle's file name. */
  readonly output: string;
}
