import { type Case, outcome } from './case.js';

export const parameters: Case[] = [
  {
    name: 'parameters are read by name, in a list, and by path',
    async run({ ssm }) {
      const { Name, Type, Value, Version } = (await ssm.getParameter({ Name: '/shop/a' })).Parameter;
      const { Parameters, InvalidParameters } = await ssm.getParameters({ Names: ['/shop/a', '/none'] });
      const under = async (Recursive) =>
        (await ssm.getParametersByPath({ Path: '/shop', Recursive })).Parameters.length;
      return [Name, Type, Value, Version, Parameters.length, InvalidParameters, await under(false), await under(true)];
    },
    shows: ['/shop/a', 'String', 'text', 1, 1, ['/none'], 1, 2],
  },
  {
    name: 'a secret is read by its name, its ARN, or its ARN without the suffix',
    async run({ secrets }) {
      const { ARN, VersionStages } = await secrets.getSecretValue({ SecretId: 'token' });
      const read = async (SecretId) => (await secrets.getSecretValue({ SecretId })).SecretString;
      return [VersionStages, await read(ARN), await read(ARN.slice(0, -7))];
    },
    shows: [['AWSCURRENT'], 'text', 'text'],
  },
  {
    name: 'a missing parameter or secret is an error',
    run: async ({ ssm, secrets }) => [
      await outcome(ssm.getParameter({ Name: '/none' })),
      await outcome(secrets.getSecretValue({ SecretId: 'none' })),
    ],
    shows: ['ParameterNotFound', 'ResourceNotFoundException'],
  },
];
