import { Unsupported } from './inert.js';
import { asList, isObject, type Json, ServiceError } from './wire.js';

export interface Permission {
  readonly action: string;
  readonly resource: string;
  /** Values of the condition keys that are particular to this request. */
  readonly context?: Record<string, string | undefined>;
}

interface Declared {
  readonly name: string;
  readonly arn: string;
  readonly ref?: string;
  readonly properties: Json;
}

/** What IAM reads of a deployment. */
interface Declarations {
  readonly resources: readonly Declared[];
  ofType(...types: string[]): Declared[];
}

/** The AWS managed policies that grant something here. Any other grants nothing. */
const AWS_MANAGED: Record<string, string[]> = {
  AdministratorAccess: ['*'],
  PowerUserAccess: ['*'],
  AmazonDynamoDBFullAccess: ['dynamodb:*'],
  AmazonDynamoDBFullAccess_v2: ['dynamodb:*'],
  AmazonDynamoDBReadOnlyAccess: ['Get*', 'BatchGet*', 'Query', 'Scan', 'Describe*', 'List*'].map(
    (name) => `dynamodb:${name}`,
  ),
  AmazonEventBridgeFullAccess: ['events:*'],
  AmazonS3FullAccess: ['s3:*'],
  AmazonS3ReadOnlyAccess: ['s3:Get*', 's3:List*'],
  AmazonSNSFullAccess: ['sns:*'],
  AmazonSSMFullAccess: ['ssm:*'],
  AmazonSSMReadOnlyAccess: ['ssm:Get*'],
  SecretsManagerReadWrite: ['secretsmanager:*'],
  AmazonSQSFullAccess: ['sqs:*'],
  AWSLambdaRole: ['lambda:InvokeFunction'],
  AWSLambdaSQSQueueExecutionRole: ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'],
  AWSLambdaDynamoDBExecutionRole: ['dynamodb:*Stream*', 'dynamodb:GetRecords', 'dynamodb:GetShardIterator'],
};

/** The condition keys that can be evaluated, with the values that hold for every request. */
const CONDITION_KEYS: Record<string, string | undefined> = {
  'aws:SecureTransport': 'true',
  's3:TlsVersion': '1.3',
  'aws:SourceArn': undefined,
  'aws:SourceAccount': undefined,
  'aws:SourceOwner': undefined,
  'aws:PrincipalAccount': undefined,
  'aws:PrincipalArn': undefined,
  'dynamodb:EnclosingOperation': undefined,
  'dynamodb:LeadingKeys': undefined,
  'dynamodb:Select': undefined,
  'events:source': undefined,
  'events:detail-type': undefined,
  'lambda:FunctionArn': undefined,
  'lambda:FunctionUrlAuthType': undefined,
  'lambda:InvokedViaFunctionUrl': undefined,
};

const MAX_REMEMBERED = 10_000;

const globs = new Map<string, RegExp>();

function like(value: string, pattern: string): boolean {
  let glob = globs.get(pattern);
  if (!glob) {
    const escaped = pattern.replace(/[.+^${}()|[\]\\]/g, '\\$&');
    glob = new RegExp(`^${escaped.replaceAll('*', '.*').replaceAll('?', '.')}$`, 's');
    globs.set(pattern, glob);
  }
  return glob.test(value);
}

const OPERATORS: Record<string, (value: string, wanted: string) => boolean> = {
  StringEquals: (value, wanted) => value === wanted,
  Bool: (value, wanted) => value === wanted,
  NumericLessThan: (value, wanted) => Number(value) < Number(wanted),
  StringLike: like,
  ArnLike: like,
  ArnEquals: like,
};

function conditionHolds(operator: string, key: string, wanted: Json, { context }: Permission): boolean {
  const [, set, name = '', ifExists] = /^(?:(\w+):)?(\w+?)(IfExists)?$/.exec(operator) ?? [];
  const compare = OPERATORS[name.replace('Not', '')];
  const known = Object.keys(CONDITION_KEYS).find((candidate) => candidate.toLowerCase() === key.toLowerCase());
  if (!known || !(compare || name === 'Null')) {
    throw new Unsupported(
      `The local runtime cannot evaluate the IAM condition ${operator} on ${key}. Leave it out in tests`,
    );
  }
  const value = context?.[known] ?? CONDITION_KEYS[known];
  if (!compare) return String(value === undefined) === String(wanted);
  const negated = name.includes('Not');
  if (value === undefined) return Boolean(ifExists) || (set ? set === 'ForAllValues' : negated);
  return asList(wanted).some((one) => compare(value, String(one))) !== negated;
}

function concerns(statement: Json, permission: Permission): boolean {
  const covers = (field: string, test: (pattern: string) => boolean): boolean =>
    statement[field]
      ? asList<string>(statement[field]).some(test)
      : !asList<string>(statement[`Not${field}`]).some(test);
  return (
    covers('Action', (pattern) => like(permission.action.toLowerCase(), pattern.toLowerCase())) &&
    covers('Resource', (pattern) => like(permission.resource, pattern))
  );
}

function conditionsHold({ Condition }: Json, permission: Permission): boolean {
  return Object.entries<Json>(Condition).every(([operator, keys]) =>
    Object.entries(keys).every(([key, wanted]) => conditionHolds(operator, key, wanted, permission)),
  );
}

export function accessDenied(who: string, { action, resource }: Permission, service: string): ServiceError {
  const message = `${who} is not authorized to perform: ${action} on resource: ${resource} because no policy allows it`;
  if (['dynamodb', 'events', 'ssm', 'secretsmanager'].includes(service))
    return new ServiceError('AccessDeniedException', message);
  if (service === 'sns') return new ServiceError('AuthorizationError', message, 403);
  return new ServiceError(service === 'lambda' ? 'AccessDeniedException' : 'AccessDenied', message, 403);
}

export const isDenial = ({ name }: ServiceError): boolean => /^(AccessDenied|AuthorizationError)/.test(name);

/** A statement that an unknown value decides is a placeholder, and grants nothing. */
const statementsOf = (properties: Json): Json[] => asList(properties.PolicyDocument?.Statement).filter(isObject);

const principalsOf = ({ Principal }: Json): Json[] => [Principal, Principal?.AWS, Principal?.Service].flat();

/** The templates' identity policies, and the policies of queues, topics and functions. */
export class Iam {
  readonly #roles = new Map<string, Json[]>();
  readonly #resourceStatements: Json[] = [];
  /** The statements about each principal, action and resource, whose patterns need matching only once. */
  readonly #concerned = new Map<string, Json[]>();

  constructor(deployment: Declarations) {
    for (const { properties } of deployment.ofType('AWS::SQS::QueuePolicy', 'AWS::SNS::TopicPolicy')) {
      const listed = asList(properties.Queues ?? properties.Topics);
      const arns = deployment.resources.filter(({ ref }) => listed.includes(ref)).map(({ arn }) => arn);
      for (const statement of statementsOf(properties)) {
        const patterns = asList<string>(statement.Resource ?? '*');
        const Resource = arns.filter((arn) => patterns.some((pattern) => like(arn, pattern)));
        this.#resourceStatements.push({ ...statement, Resource });
      }
    }
    for (const { properties } of deployment.ofType('AWS::Lambda::Permission')) {
      const { Action, FunctionName, Principal, SourceArn } = properties;
      this.#resourceStatements.push({
        Effect: 'Allow',
        Action,
        Resource: FunctionName.startsWith('arn:') ? FunctionName : `arn:aws:lambda:*:function:${FunctionName}`,
        Principal,
        Condition: SourceArn && { ArnLike: { 'aws:SourceArn': SourceArn } },
      });
    }

    const policies = deployment.ofType('AWS::IAM::Policy', 'AWS::IAM::RolePolicy', 'AWS::IAM::ManagedPolicy');
    for (const { name, arn, properties } of deployment.ofType('AWS::IAM::Role')) {
      const managed = asList<string>(properties.ManagedPolicyArns);
      const attached = policies.filter(
        (policy) =>
          asList(policy.properties.Roles ?? policy.properties.RoleName).includes(name) || managed.includes(policy.arn),
      );
      const own = [...asList<Json>(properties.Policies), ...attached.map((policy) => policy.properties)];
      const awsActions = managed.flatMap((policy) => AWS_MANAGED[policy.replace(/^arn:aws:iam::aws:.*\//, '')] ?? []);
      this.#roles.set(arn, [
        ...own.flatMap(statementsOf),
        ...this.#resourceStatements.filter((statement) => principalsOf(statement).includes(arn)),
        { Effect: 'Allow', Action: awsActions, Resource: '*' },
      ]);
    }
  }

  /** A role that no template defines has policies that cannot be seen, so it is trusted. */
  roleAllows(roleArn: string, permission: Permission): boolean {
    const statements = this.#roles.get(roleArn);
    if (!statements) return true;
    const context = () => ({
      'aws:PrincipalAccount': roleArn.split(':')[4],
      'aws:PrincipalArn': roleArn,
      ...permission.context,
    });
    return this.#allows(roleArn, () => statements, permission, context);
  }

  /** Whether the resource's own policy lets a service in, on behalf of a rule, topic, bucket or API. */
  resourceAllows(
    { service, arn, account }: { service: string; arn: string; account: string },
    permission: Permission,
  ): boolean {
    const statements = () =>
      this.#resourceStatements.filter((statement) =>
        principalsOf(statement).some((who) => who === '*' || who === `${service}.amazonaws.com`),
      );
    const context = { 'aws:SourceArn': arn, 'aws:SourceAccount': account, 'aws:SourceOwner': account };
    return this.#allows(service, statements, permission, () => context);
  }

  #allows(
    principal: string,
    statements: () => Json[],
    permission: Permission,
    context: () => Permission['context'],
  ): boolean {
    const key = `${principal} ${permission.action} ${permission.resource}`;
    let concerned = this.#concerned.get(key);
    if (!concerned) {
      if (this.#concerned.size >= MAX_REMEMBERED) this.#concerned.clear();
      concerned = statements().filter((statement) => concerns(statement, permission));
      this.#concerned.set(key, concerned);
    }
    const effects = concerned
      .filter((statement) => !statement.Condition || conditionsHold(statement, { ...permission, context: context() }))
      .map(({ Effect }) => Effect);
    return effects.includes('Allow') && !effects.includes('Deny');
  }
}
