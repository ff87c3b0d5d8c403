import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SSM } from '@aws-sdk/client-ssm';
import { aws_secretsmanager as secrets, aws_ssm as ssm } from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { addFunction, rejection, start } from './support.js';

test('a role reads just the parameters and secrets that it is granted, from the stack or from values', async () => {
  let asRole = {};
  const { aws } = await start(
    (stack) => {
      const generateSecretString = { secretStringTemplate: '{"user":"u"}', generateStringKey: 'password' };
      const own = new secrets.Secret(stack, 'Own', { secretName: 'own', generateSecretString });
      const environment = { PASSWORD: own.secretValueFromJson('password').unsafeUnwrap() };
      const fn = addFunction(stack, 'Fn', '', { environment });
      own.grantRead(fn);
      secrets.Secret.fromSecretNameV2(stack, 'Theirs', 'stripe-secret').grantRead(fn);
      new secrets.Secret(stack, 'Closed', { secretName: 'closed' });
      new ssm.StringParameter(stack, 'Open', { parameterName: '/shop/a', stringValue: 'stack' }).grantRead(fn);
      ssm.StringParameter.fromStringParameterName(stack, 'Missing', '/missing').grantRead(fn);
    },
    {
      values: { '/shop/deep/b': 'given', 'stripe-secret': 'sk' },
      functions: {
        'S/Fn': (_event, { clientConfig, environment }) => {
          asRole = clientConfig;
          return environment.PASSWORD;
        },
      },
    },
  );
  const password = await aws.invoke('S/Fn');
  const secret = async (SecretId) => (await new SecretsManager(asRole).getSecretValue({ SecretId })).SecretString;
  const parameter = async (Name) => (await new SSM(asRole).getParameter({ Name })).Parameter.Value;
  expect(password).toHaveLength(32);
  expect(JSON.parse(await secret(aws.resource('S/Own').arn))).toEqual({ user: 'u', password });
  expect(await secret('stripe-secret')).toBe('sk');
  expect(await secret('arn:aws:secretsmanager:us-east-1:000000000000:secret:stripe-secret')).toBe('sk');
  expect(await parameter('/shop/a')).toBe('stack');
  for (const denied of [() => secret('closed'), () => parameter('/shop/deep/b')]) {
    expect((await rejection(denied())).name).toBe('AccessDeniedException');
  }
  await expect(parameter('/missing')).rejects.toThrow("values: { '/missing'");
  const { Parameters } = await new SSM(aws.clientConfig).getParametersByPath({ Path: '/shop', Recursive: true });
  expect(Parameters.map(({ Value }) => Value)).toEqual(['stack', 'given']);
});
