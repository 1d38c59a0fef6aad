version: 1
description: Redacts e-mail addresses, phone numbers and credit card numbers (personal data, PII) in text
license: Apache-2.0
source: https://github.com/cedar-engine/cedar-engine/tree/main/plugins/library/redact
