locals {
  generated  = "${var.app}/outbox"
  bucket_url = "https://${aws_s3_bucket.code.bucket_regional_domain_name}"
}

resource "aws_s3_bucket" "code" {
  bucket_prefix = "${var.name}-code-"
}

resource "aws_s3_object" "bundle" {
  for_each = fileset(local.generated, "outbox-*.zip")
  bucket   = aws_s3_bucket.code.id
  key      = each.key
  source   = "${local.generated}/${each.key}"

  # An update that rolls back needs the old code.
  lifecycle {
    create_before_destroy = true
  }
}

# The hash is in the key, since a stack is updated only if its template's URL changes.
resource "aws_s3_object" "template" {
  for_each = toset(["outbox.json", "consumers.json"])
  bucket   = aws_s3_bucket.code.id
  key      = "${filesha256("${local.generated}/${each.key}")}/${each.key}"
  source   = "${local.generated}/${each.key}"
}

# First the tables, which give the functions their settings.
resource "aws_cloudformation_stack" "outbox" {
  name         = "${var.name}-outbox"
  template_url = "${local.bucket_url}/${aws_s3_object.template["outbox.json"].key}"
  capabilities = ["CAPABILITY_IAM"]
  depends_on   = [aws_s3_object.bundle]
  parameters = {
    CodeBucket = aws_s3_bucket.code.id
  }
}

# It makes the function's mapping, and grants its role the queue and the inbox.
resource "aws_cloudformation_stack" "consumers" {
  name         = "${var.name}-consumers"
  template_url = "${local.bucket_url}/${aws_s3_object.template["consumers.json"].key}"
  capabilities = ["CAPABILITY_IAM"]
  parameters = {
    Link               = aws_cloudformation_stack.outbox.outputs["Link"]
    AttendanceFunction = aws_lambda_function.app["attendance"].function_name
    AttendanceRole     = aws_iam_role.app["attendance"].name
  }
}
