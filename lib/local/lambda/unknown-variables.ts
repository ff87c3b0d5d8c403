/** Makes a variable that holds an unknown value fail the code that reads it, and no other. `reasons` are by name. */
export function failingOnRead<Variables extends NodeJS.ProcessEnv>(
  variables: Variables,
  reasons: Record<string, string>,
): Variables {
  if (Object.keys(reasons).length === 0) return variables;
  for (const name of Object.keys(reasons)) delete variables[name];
  return new Proxy(variables, {
    get(env, name: string) {
      if (Object.hasOwn(reasons, name) && !(name in env)) throw new Error(reasons[name]);
      return env[name];
    },
    // Without this, an assignment defines a property in a way that `process.env` refuses.
    set: (env, name, value) => Reflect.set(env, name, value),
  });
}
