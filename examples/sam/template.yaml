AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: A seat is booked and counted exactly once

Parameters:
  CodeBucket:
    Type: String
    Description: The bucket that the outbox folder was copied to, under outbox/

Globals:
  Function:
    CodeUri: build
    Runtime: nodejs24.x
    Architectures: [arm64]
    MemorySize: 512
    Timeout: 20
    Environment:
      Variables:
        TABLE: !Ref Theatre

Resources:
  Theatre:
    Type: AWS::Serverless::SimpleTable
    Properties:
      PrimaryKey: { Name: pk, Type: String }

  # First the tables, which give the functions their settings.
  Outbox:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: outbox/outbox.json
      Parameters:
        CodeBucket: !Ref CodeBucket
        CodePrefix: outbox/

  Book:
    Type: AWS::Serverless::Function
    Properties:
      Handler: book.handler
      Environment:
        Variables:
          OUTBOX_WRITERS: !GetAtt Outbox.Outputs.WriterSettings
      Policies:
        - !GetAtt Outbox.Outputs.WriterPolicyArn
        - DynamoDBWritePolicy: { TableName: !Ref Theatre }

  # It has no Events. The stack below makes its mapping, and grants it the queue and the inbox.
  Attendance:
    Type: AWS::Serverless::Function
    Properties:
      Handler: attendance.handler
      Environment:
        Variables:
          OUTBOX_CONSUMERS: !GetAtt Outbox.Outputs.AttendanceConsumerSettings
      Policies:
        - DynamoDBWritePolicy: { TableName: !Ref Theatre }

  Consumers:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: outbox/consumers.json
      Parameters:
        Link: !GetAtt Outbox.Outputs.Link
        AttendanceFunction: !Ref Attendance
        AttendanceRole: !Ref AttendanceRole

Outputs:
  OutboxStack:
    Description: For --stack of the outbox command
    Value: !Ref Consumers
  AlarmTopicArn:
    Description: Subscribe to it, or no alarm tells anyone
    Value: !GetAtt Outbox.Outputs.AlarmTopicArn
  BookFunction:
    Value: !Ref Book
