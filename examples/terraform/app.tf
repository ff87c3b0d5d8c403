locals {
  functions = toset(["book", "attendance"])
  settings = {
    book       = { OUTBOX_WRITERS = aws_cloudformation_stack.outbox.outputs["WriterSettings"] }
    attendance = { OUTBOX_CONSUMERS = aws_cloudformation_stack.outbox.outputs["AttendanceConsumerSettings"] }
  }
}

resource "aws_dynamodb_table" "theatre" {
  name         = var.name
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "pk"

  attribute {
    name = "pk"
    type = "S"
  }
}

resource "aws_iam_role" "app" {
  for_each = local.functions
  name     = "${var.name}-${each.key}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "logs" {
  for_each   = local.functions
  role       = aws_iam_role.app[each.key].name
  policy_arn = "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"
}

resource "aws_iam_role_policy" "table" {
  for_each = local.functions
  role     = aws_iam_role.app[each.key].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = ["dynamodb:PutItem", "dynamodb:UpdateItem"]
      Resource = aws_dynamodb_table.theatre.arn
    }]
  })
}

resource "aws_iam_role_policy_attachment" "writer" {
  role       = aws_iam_role.app["book"].name
  policy_arn = aws_cloudformation_stack.outbox.outputs["WriterPolicyArn"]

  # Any update of the stack makes its outputs unknown in the plan, which would detach the policy until the update ended.
  # The ARN changes only with the stack itself.
  lifecycle {
    ignore_changes       = [policy_arn]
    replace_triggered_by = [aws_cloudformation_stack.outbox.id]
  }
}

resource "aws_lambda_function" "app" {
  for_each         = local.functions
  function_name    = "${var.name}-${each.key}"
  role             = aws_iam_role.app[each.key].arn
  filename         = "${var.app}/functions.zip"
  source_code_hash = filebase64sha256("${var.app}/functions.zip")
  handler          = "${each.key}.handler"
  runtime          = "nodejs24.x"
  architectures    = ["arm64"]
  memory_size      = 512
  timeout          = 20
  depends_on       = [aws_iam_role_policy_attachment.writer, aws_iam_role_policy.table]

  environment {
    variables = merge({ TABLE = aws_dynamodb_table.theatre.name }, local.settings[each.key])
  }
}
