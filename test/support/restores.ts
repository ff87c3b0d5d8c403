import { DynamoDB } from '@aws-sdk/client-dynamodb';

/** What a team does with DynamoDB's own API, on the local runtime. */
export function restoresOn(aws) {
  const ddb = new DynamoDB(aws.clientConfig);
  return {
    ddb,
    /** Gives a function that restores the table to this moment, under a name, and gives that one's attributes. */
    async backUp(TableName) {
      const { BackupArn } = (await ddb.createBackup({ TableName, BackupName: 'backup' })).BackupDetails;
      return async (tableName, { stream = false } = {}) => {
        await ddb.restoreTableFromBackup({ BackupArn, TargetTableName: tableName });
        if (!stream) return { tableName };
        const StreamSpecification = { StreamEnabled: true, StreamViewType: 'NEW_IMAGE' };
        const { TableDescription } = await ddb.updateTable({ TableName: tableName, StreamSpecification });
        return { tableName, tableStreamArn: TableDescription.LatestStreamArn };
      };
    },
    async remove(TableName) {
      await ddb.updateTable({ TableName, DeletionProtectionEnabled: false });
      await ddb.deleteTable({ TableName });
    },
  };
}
